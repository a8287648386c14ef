"""Reads a whole data set, for `posewright check` and the `shard` stage alike."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from pipeline.config.data import ANNOTATOR_HINT, Data
from pipeline.data.reading.catalogue import Catalogue, Photo, read_lists
from pipeline.data.reading.conventions import Parsing, settle_frame, settle_parsing
from pipeline.data.reading.frames import Frame
from pipeline.data.reading.labels import attach_maps, attach_poses
from pipeline.data.reading.outfits import join_outfits, name_outfits
from pipeline.data.reading.pairs import listed_pairs, made_pairs
from pipeline.data.reading.problems import Findings, counted
from pipeline.data.reading.selection import Selection, select
from pipeline.data.reading.sorting import take_inventory
from pipeline.data.reading.survey import survey
from pipeline.data.shards import SPLITS, Spread


@dataclass
class DataSet(Selection):
    """The photos that can be decoded, and the pairs that can be used."""

    findings: Findings = field(default_factory=Findings)
    parsing: Parsing | None = None

    def counts(self) -> dict[str, dict[str, int]]:
        photos, pairs = (
            Counter(p.split for p in own) for own in (self.photos, (a for a, _ in self.pairs))
        )
        return {
            s: {"photos": photos[s], "pairs": pairs[s], "skipped": self.skipped[s]} for s in SPLITS
        }

    def summary(self) -> str:
        counts = [
            f"{split}: {counted(own['photos'], 'photo')}, {counted(own['pairs'], 'pair')}"
            + f", {own['skipped']:,} skipped" * bool(own["skipped"])
            for split, own in self.counts().items()
        ]
        return "\n".join([*self.findings.summary(), *counts])

    def fingerprint(self) -> str:
        """Of the pixels, joints, regions and pairs: not of any name, order or file format."""
        photos = sorted(photo.digest for photo in self.photos)
        pairs = sorted(source.digest + target.digest for source, target in self.pairs)
        return hashlib.sha256(b"%d:" % len(photos) + b"".join(photos + pairs)).hexdigest()


def read_data_set(settings: Data, annotated: bool = False, spread: Spread = map) -> DataSet:
    """Raises nothing: all that is wrong is among the findings. An annotator may fill gaps."""
    found = DataSet()
    with found.findings.catching("unusable"):
        _read(found, settings, annotated, spread)
    return found


def _read(found: DataSet, settings: Data, annotated: bool, spread: Spread) -> None:
    findings, inventory = found.findings, take_inventory(settings, found.findings)
    if not inventory.photos:
        findings.add("unusable", inventory.without_photos(settings.path))
        return
    catalogue, tables = Catalogue(inventory.photos, findings), inventory.tables["pairs"]
    read_lists(catalogue, inventory)
    pairs = listed_pairs(catalogue, tables)
    name_outfits(catalogue, inventory, settings)
    sources = attach_poses(catalogue, inventory, settings.path)
    attach_maps(catalogue, inventory)
    pairs += made_pairs(catalogue, tables, settings)
    photos = _without_strays(list(catalogue.photos.values()), findings)

    found.parsing = settle_parsing(photos, settings, findings)
    frames: dict[Photo, Frame] = {}
    for source, own in sources.items():
        if frame := settle_frame(source, own, found.parsing, settings, findings):
            frames |= dict.fromkeys(own, frame)
    _find_gaps(photos, annotated, findings)
    survey(photos, frames, found.parsing, settings, findings, spread)
    join_outfits(photos, pairs, findings)
    kept = select(photos, pairs, settings, findings)
    found.photos, found.pairs, found.skipped = kept.photos, kept.pairs, kept.skipped
    _check_training(found)


def _without_strays(photos: list[Photo], findings: Findings) -> list[Photo]:
    """Such as a logo. It would count among the real photos of FID."""
    belongs = {p: bool(p.split or p.outfit or p.listed or p.pose or p.parsing) for p in photos}
    strays = [photo for photo in photos if not belongs[photo]]
    if not strays or len(strays) == len(photos):
        return photos
    findings.notes.append(
        f"Ignored {counted(len(strays), 'picture')} of no split, outfit or table, such as "
        f"{strays[0].path}."
    )
    return [photo for photo in photos if belongs[photo]]


def _find_gaps(photos: list[Photo], annotated: bool, findings: Findings) -> None:
    no_pose, no_map = [p for p in photos if not p.pose], [p for p in photos if not p.parsing]
    if annotated:
        if no_pose or no_map:
            findings.notes.append(
                f"{counted(len(no_pose), 'photo')} lack joints and {len(no_map):,} lack parsing. "
                "The annotator will label those that are in a pair."
            )
        return
    if len(no_pose) == len(photos):
        findings.add("unusable", f"No photo has joints. {ANNOTATOR_HINT}")
        no_pose = []
    if len(no_map) == len(photos):
        findings.notes.append(f"No photo has a parsing map, which CASD needs. {ANNOTATOR_HINT}")
        no_map = []
    for photo in no_pose:
        findings.add("missing joints", f"{photo.path} has no keypoint row or file.")
    for photo in no_map:
        findings.add("missing parsing", f"{photo.path} has no parsing map.")
    for photo in (*no_pose, *no_map):
        photo.usable = False


def _check_training(found: DataSet) -> None:
    counts = found.counts()
    if not found.photos:
        found.findings.add("unusable", "No photo can be read.")
    elif not found.pairs and not found.skipped:
        found.findings.add(
            "cannot train",
            "No two photos with joints are known to show one outfit, and training needs such "
            "pairs. The photos still serve `posewright transfer` and `try-on`. To train, give each "
            "outfit a folder, or add a table with the columns photo and outfit, or from and to.",
        )
    elif empty := [split for split in ("train", "test") if not counts[split]["pairs"]]:
        found.findings.add(
            "cannot train",
            f"No {' or '.join(empty)} pair is left. Training needs pairs of at least two outfits, "
            "one of them for the test.",
        )
