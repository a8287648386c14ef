"""The pairs: as tables list them, or else made within each outfit."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Catalogue, Photo, split_in
from pipeline.data.reading.names import table_split
from pipeline.data.reading.problems import counted
from pipeline.data.reading.tables import Table
from pipeline.errors import UserError


class Pair(NamedTuple):
    """A side is None where its photo is not there."""

    source: Photo | None
    target: Photo | None
    split: str | None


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
            split = split_in(cell, place) or table_split(table.name)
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
