"""Puts each outfit in one split."""

from collections.abc import Collection, Sequence

from pipeline import files
from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.problems import Findings


def in_order(outfits: Collection[str], seed: object) -> list[str]:
    """By a hash, so that any stretch is a random sample, and adding outfits moves few others."""
    return sorted(outfits, key=lambda outfit: files.fingerprint([seed, outfit]))


def held_out(outfits: Collection[str], share: float, seed: object) -> set[str]:
    """Any share above 0 takes at least one, but never the last."""
    wanted = max(round(share * len(outfits)), share > 0)
    return set(in_order(outfits, seed)[: min(wanted, len(outfits) - 1)])


def assign_splits(
    photos: Sequence[Photo], paired: set[str], settings: Data, findings: Findings
) -> dict[str, str]:
    """Each outfit's split: the data set's own word, or else a share of the `paired` outfits."""
    splits = {photo.outfit: "train" for photo in photos}
    for split, share in (("test", settings.test), ("validation", settings.validation)):
        free = {outfit for outfit, own in splits.items() if own == "train"}
        if any(photo.split == split for photo in photos):
            own = free & {photo.outfit for photo in photos if photo.split == split}
        else:
            own = held_out(free & paired, share, [split, settings.seed])
            if own and split == "test":
                findings.notes.append(
                    f"No test split is named, so {len(own):,} of {len(paired):,} outfits are held "
                    "out for it (data.test)."
                )
        splits |= dict.fromkeys(own, split)
    return splits
