"""Chooses the photos and pairs that are used, and counts the pairs that are not."""

from collections import Counter
from dataclasses import dataclass, field

from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.pairs import Pair
from pipeline.data.reading.problems import Findings
from pipeline.data.reading.splits import assign_splits


@dataclass
class Selection:
    photos: list[Photo] = field(default_factory=list)
    pairs: list[tuple[Photo, Photo]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # pairs, by split


def select(photos: list[Photo], pairs: list[Pair], settings: Data, findings: Findings) -> Selection:
    """Puts each photo and pair in its outfit's split, unless the data set has it in another."""
    found, sound = Selection(), list(map(_is_sound, pairs))
    paired = {p.source.outfit for p, good in zip(pairs, sound, strict=True) if good and p.source}
    splits = assign_splits(photos, paired, settings, findings)
    # A split that the data set names takes nothing that it has given to another.
    named = {photo.split for photo in photos} - {None, "train"}

    def leaks(photo: Photo, stated: str | None) -> bool:
        return splits[photo.outfit] in named and stated not in (None, splits[photo.outfit])

    listed, faulty, left_out = Counter[str | None](), Counter[str | None](), set[Photo]()
    for (source, target, stated), good in zip(pairs, sound, strict=True):
        sides = [photo for photo in (source, target) if photo]
        stated = stated or next((photo.split for photo in sides), None)
        leaking = [p for p in sides if leaks(p, stated) or leaks(p, p.split)]
        listed[stated] += 1
        faulty[stated] += not good
        left_out.update(leaking)
        if good and not leaking and source and target:
            found.pairs.append((source, target))
        else:
            own = splits[sides[0].outfit] if sides and not leaking else stated
            found.skipped[own or "train"] += 1
    for photo in photos:
        split = splits[photo.outfit]
        if leaks(photo, photo.split) or photo in left_out:
            findings.add(
                "in train and test", f"{photo.path} shows a {split} outfit, and is not trained on."
            )
        if photo.pixels and not leaks(photo, photo.split):
            photo.split = split
            found.photos.append(photo)
    _check_share(listed, faulty, settings, findings)
    return found


def _check_share(
    listed: Counter[str | None], faulty: Counter[str | None], settings: Data, findings: Findings
) -> None:
    """By the data set's own splits, so that a small test split cannot vanish unnoticed."""
    for split, count in faulty.items():
        if count > settings.most_skipped * listed[split]:
            findings.add(
                "unusable",
                f"{count:,} of {listed[split]:,} {f'{split} ' if split else ''}pairs would be "
                f"skipped, over the share {settings.most_skipped:g} in data.most_skipped. Mend "
                "the problems that are listed, or raise it.",
            )


def _is_sound(pair: Pair) -> bool:
    source, target, _ = pair
    return bool(source and target and source.usable and target.usable)
