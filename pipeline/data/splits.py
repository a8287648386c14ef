"""Divides a catalogue into train, validation and test, disjoint by outfit, and into shards."""

from collections import defaultdict
from dataclasses import dataclass

from pipeline import files
from pipeline.config.data import Data
from pipeline.data.reading.deepfashion import Catalogue, Photo, listing
from pipeline.errors import UserError


@dataclass(frozen=True)
class SplitPlan:
    shards: list[list[Photo]]
    pairs: list[tuple[Photo, Photo]]


def plan_splits(catalogue: Catalogue, settings: Data) -> dict[str, SplitPlan]:
    outfits: dict[str, list[Photo]] = defaultdict(list)
    for photo, outfit in catalogue.outfits.items():
        outfits[outfit].append(photo)
    tested = {outfit for photo, outfit in catalogue.outfits.items() if photo.folder == "test"}
    paired = {catalogue.outfits[a] for a, _ in catalogue.pairs if a.folder == "train"} - tested
    if not paired:
        raise UserError(f"Every training pair in {settings.path} shows an outfit of the test set.")
    leaked = [photo for outfit in tested for photo in outfits[outfit] if photo.folder == "train"]
    if leaked:
        print(f"Left out of training, as their outfit is in the test set:{listing(sorted(leaked))}")

    # Ordered by a hash, a shard is a random sample of outfits, and adding outfits moves few others.
    order = sorted(outfits, key=lambda outfit: files.fingerprint([settings.seed, outfit]))
    wanted = max(round(settings.validation * len(paired)), settings.validation > 0)
    held_out = set([outfit for outfit in order if outfit in paired][: min(wanted, len(paired) - 1)])
    members = {
        "train": ("train", set(outfits) - tested - held_out),
        "validation": ("train", held_out),
        "test": ("test", tested),
    }
    plans = {}
    for split, (folder, own) in members.items():
        groups = [[p for p in outfits[o] if p.folder == folder] for o in order if o in own]
        photos = {photo for group in groups for photo in group}
        pairs = [pair for pair in catalogue.pairs if pair[0] in photos]
        plans[split] = SplitPlan(_fill_shards(groups, settings.photos_per_shard), pairs)
    return plans


def _fill_shards(outfits: list[list[Photo]], size: int) -> list[list[Photo]]:
    shards: list[list[Photo]] = []
    for photos in outfits:
        if not shards or len(shards[-1]) >= size:
            shards.append([])
        shards[-1] += photos
    return shards
