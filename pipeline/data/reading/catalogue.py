"""The photos with their outfits and splits, and the pairs: as tables list them, or else made."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from pipeline.config.data import Data
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.keypoints import Pose
from pipeline.data.reading.names import Index, outfit_in_name, photo_split, table_split
from pipeline.data.reading.problems import Findings, Kind, counted
from pipeline.data.reading.tables import Table, spelling
from pipeline.errors import UserError

# Larger folders are categories more often than outfits.
MOST_PHOTOS_IN_AN_OUTFIT = 100


@dataclass(slots=True, eq=False)
class Photo:
    """Filled in as the reading goes on."""

    path: str
    split: str | None = None
    outfit: str = ""
    listed: bool = False  # in any table
    pose: Pose | None = None  # as its file has it
    parsing: str | None = None
    usable: bool = True  # in a pair
    size: tuple[int, int] = (0, 0)
    joints: np.ndarray | None = None  # in its own pixels
    pixels: bytes = b""  # their hash
    digest: bytes = b""  # of pixels, joints and regions


class Pair(NamedTuple):
    """A side is None where its photo is not there."""

    source: Photo | None
    target: Photo | None
    split: str | None


class Catalogue:
    def __init__(self, paths: list[str], findings: Findings) -> None:
        self.index, self.findings = Index(paths), findings
        self.photos = {path: Photo(path, self.index.splits[path]) for path in paths}
        self._found: dict[tuple[str, str], list[str]] = {}

    def named(self, name: str, table: str, place: str, absent: Kind | None) -> Photo | None:
        """The photo that a table's row means, which thereby joins that table's split."""
        split, first = table_split(table), (table, name) not in self._found
        if first:
            self._found[table, name] = self.index.find(name, split, table)
        found = self._found[table, name]
        if len(found) == 1:
            photo = self.photos[found[0]]
            photo.listed = True
            self.assign(photo, split)
            return photo
        if found and first:
            self.findings.add("unclear name", f"{place}: {name} could be {found[0]} or {found[1]}.")
        elif absent and first:
            among = f"the {split} photos" if split else "the photos"
            self.findings.add(absent, f"{place}: {name} is not among {among}.")
        return None

    @staticmethod
    def assign(photo: Photo, split: str | None) -> None:
        """A photo that is listed for both is never trained on."""
        photo.split = split if split == "test" else photo.split or split


def read_lists(catalogue: Catalogue, inventory: Inventory) -> None:
    for path, lines in inventory.lists.items():
        for number, line in enumerate(lines, start=1):
            if name := line.strip():
                catalogue.named(name, path, f"{path}, line {number}", "missing photo")


def listed_pairs(catalogue: Catalogue, tables: list[Table]) -> list[Pair]:
    splits = Counter(filter(None, (table_split(table.name) for table in tables)))
    if twice := [table.name for table in tables if splits[table_split(table.name) or ""] > 1]:
        raise UserError(
            f"Several tables list one split's pairs: {', '.join(twice)}. Set data.pairs to those "
            "to use."
        )
    pairs, places = list[Pair](), dict[object, str]()
    for table in tables:
        before = len(pairs)
        for place, (*names, cell) in _pair_rows(table):
            split = _split_in(cell, place) or table_split(table.name)
            if not all(names):
                catalogue.findings.add("incomplete row", f"{place} does not name two photos.")
                pairs.append(Pair(None, None, split))
                continue
            source, target = (catalogue.named(n, table.name, place, "missing photo") for n in names)
            for photo in filter(None, (source, target)):
                catalogue.assign(photo, split)
            key = source or names[0], target or names[1], split
            if key in places:
                catalogue.findings.add(
                    "duplicate", f"{place} repeats {places[key]}. It counts once."
                )
            else:
                places[key] = place
                pairs.append(Pair(source, target, split))
        if len(pairs) == before:
            raise UserError(f"{table.name} has no pairs. Remove it, and they will be made.")
    return pairs


def _pair_rows(table: Table) -> Iterator[tuple[str, list[str]]]:
    if table.header:
        yield from table.rows(("from", "to", "split"))
        return
    for number, line in enumerate(table.lines, start=1):  # NTED's
        target, *sources = (name.strip() for name in line.split(","))
        for source in list(filter(None, sources)) or [""] * bool(target):
            yield f"{table.name}, line {number}", [source, target, ""]


def _split_in(cell: str, place: str) -> str | None:
    split = photo_split(f"{cell}/") if cell else None
    if cell and not split:
        raise UserError(f"{place}: the split {cell} is not train, validation or test.")
    return split


def name_outfits(catalogue: Catalogue, inventory: Inventory, settings: Data) -> None:
    """From a table, or else from ids in the names, or else from the folders."""
    photos, findings = catalogue.photos.values(), catalogue.findings
    for table in inventory.tables["outfits"]:
        rows, found = list(table.rows(("name", "outfit", "split"), strict=True)), 0
        for place, (name, outfit, split) in rows:
            if not name or not outfit:
                findings.add("incomplete row", f"{place} lacks a photo or its outfit.")
            elif photo := catalogue.named(name, table.name, place, "missing photo"):
                catalogue.assign(photo, _split_in(split, place))
                outfit = " ".join(spelling(outfit).split())
                if photo.outfit not in ("", outfit):
                    findings.add("duplicate", f"{place}: {name} is in {photo.outfit} already.")
                    photo.usable = False
                photo.outfit, found = outfit, found + 1
        # Such rows are in no pair, so the count of skipped pairs would never show them.
        if len(rows) - found > settings.most_skipped * len(rows):
            findings.add(
                "unusable",
                f"{len(rows) - found:,} of {len(rows):,} rows of {table.name} cannot be used, over "
                f"{settings.most_skipped:g} in data.most_skipped. Mend them, or raise it.",
            )
    if inventory.tables["outfits"]:
        if left := [photo.path for photo in photos if not photo.outfit and not photo.listed]:
            findings.notes.append(
                f"No table gives an outfit to {counted(len(left), 'photo')}, such as {left[0]}."
            )
        return
    ids = [outfit_in_name(photo.path) for photo in photos]
    by_folder = settings.outfits == "folders" or not inventory.tables["pairs"]
    if settings.outfits == "auto" and sum(map(bool, ids)) > len(ids) / 2:
        by_folder = False
    for photo, own in zip(photos, ids, strict=True):
        photo.outfit = "/".join(catalogue.index.keys[photo.path][:-1]) if by_folder else own or ""
    sizes = Counter(photo.outfit for photo in photos if photo.outfit)
    if by_folder and sizes:
        if settings.outfits == "auto" and median(sizes.values()) > MOST_PHOTOS_IN_AN_OUTFIT:
            raise UserError(
                f"The folder {sizes.most_common(1)[0][0]} holds {max(sizes.values()):,} photos, "
                "which is many for one outfit. If each folder is one, set data.outfits to folders. "
                "If not, add a table with the columns photo and outfit."
            )
        findings.notes.append(f"Each of {counted(len(sizes), 'folder')} is taken as one outfit.")


def made_pairs(catalogue: Catalogue, tables: list[Table], settings: Data) -> list[Pair]:
    """Within each outfit of the splits that no table covers."""
    covered = {table_split(table.name) for table in tables}
    if None in covered:
        return []
    outfits = defaultdict(list)
    for photo in sorted(catalogue.photos.values(), key=lambda p: catalogue.index.keys[p.path]):
        # DeepFashion's outfits include photos of the garment alone.
        nobody = photo.pose and not photo.pose.people and not photo.pose.fault
        if photo.outfit and (photo.split or "train") not in covered and not nobody:
            outfits[photo.outfit, photo.split].append(photo)
    pairs = [
        Pair(own[source], own[target], split)
        for (outfit, split), own in outfits.items()
        for source, target in _choose(
            len(own), settings.pairs_per_outfit, f"{settings.seed}{outfit}"
        )
    ]
    if pairs:
        most = f"at most {settings.pairs_per_outfit} each (data.pairs_per_outfit)"
        catalogue.findings.notes.append(
            f"Made {counted(len(pairs), 'pair')} within outfits, {most}."
        )
    return pairs


def _choose(photos: int, most: int, seed: str) -> list[tuple[int, int]]:
    """Round after round over a shuffled ring, so that each photo takes part about as often."""
    ring = random.Random(seed.encode(errors="replace")).sample(range(photos), photos)
    count = min(most, photos * (photos - 1))
    return sorted((ring[n % photos], ring[(n + 1 + n // photos) % photos]) for n in range(count))
