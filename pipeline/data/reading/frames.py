"""Tells in which frame keypoints are given, by which one lays the skeletons on the people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from pipeline.config.data import Data
from pipeline.data.reading.keypoints import Pose
from pipeline.data.reading.maps import same_proportions
from pipeline.data.reading.silhouettes import Outline
from pipeline.errors import UserError

# The (width, height) that DeepFashion circulates in, cropped or square, and 1×1 for fractions.
_ANY_PHOTO = ((176, 256), (256, 256), (352, 512), (512, 512), (750, 1101), (1, 1))
# VITON's and Market-1501's, tried only on photos of their proportions.
_LIKE_PHOTO = ((192, 256), (384, 512), (768, 1024), (64, 128))
# Distances are in photo heights. Readings that move joints by less than this are the same.
_SAME = 0.012
# Scales and shifts, for x and y. If one of them fits much better, the frame is none of the above.
_NUDGES = (
    *((1, 1, x, y) for x, y in ((0.07, 0), (-0.07, 0), (0, 0.07), (0, -0.07))),
    *((x, y, 0, 0) for x, y in ((1.2, 1.2), (0.83, 0.83), (1.4, 1), (0.7, 1))),
)
_SETTINGS = (
    "Look at `posewright check --sheet`, then set data.keypoint_frame to photo or to the [height, "
    "width] in which they were found, with data.keypoint_fit and data.keypoint_axes if need be."
)


@dataclass(frozen=True)
class Frame:
    size: tuple[int, int] | None = None  # (width, height); None for the photo's own
    fit: str = "centre"
    swapped: bool = False

    def onto(self, pose: Pose, photo: tuple[int, int]) -> np.ndarray:
        """A pose's joints in the pixels of a (width, height) photo."""
        joints = pose.joints[:, ::-1] if self.swapped else pose.joints
        size = self.size or pose.frame or photo
        if size == photo:
            return joints
        scale = np.divide(photo, size) if self.fit == "stretch" else photo[1] / size[1]
        centre = np.subtract(size, size != (1, 1)) / 2  # a whole number is a pixel's centre
        return ((joints - centre) * scale + np.subtract(photo, 1) / 2).astype(np.float32)

    def __str__(self) -> str:
        how = "stretched over" if self.fit == "stretch" else "centred on"
        where = (
            self.size and f"a frame {self.size[0]} wide and {self.size[1]} high, {how} the photo"
        )
        where = "fractions of the photo" if self.size == (1, 1) else where or "the photo's pixels"
        return where + ", with x and y swapped" * self.swapped


class Witness(NamedTuple):
    pose: Pose
    photo: tuple[int, int]
    silhouette: np.ndarray | None


def detect_frame(witnesses: Sequence[Witness], source: str, settings: Data) -> Frame:
    """The plainest reading that the settings allow stands, unless another is clearly better."""
    if not witnesses:
        return Frame()
    frames = _allowed(settings, witnesses[0].photo)
    if settings.keypoint_frame == "auto":
        frames = [frame for frame in frames if _holds(frame, witnesses)]
    frames = _distinct(frames, witnesses)
    if len(frames) == 1 and settings.keypoint_frame != "auto":
        return frames[0]
    seen = [witness for witness in witnesses if witness.silhouette is not None]
    if len(seen) < len(witnesses) / 2:
        chosen = _by_position(frames, witnesses, settings)
    else:
        chosen = _by_silhouettes(frames, seen, settings)
    if isinstance(chosen, str):
        raise UserError(f"The frame of the joints in {source} is unclear: {chosen}. {_SETTINGS}")
    return chosen


def _allowed(settings: Data, photo: tuple[int, int]) -> list[Frame]:
    frame, fit, axes = settings.keypoint_frame, settings.keypoint_fit, settings.keypoint_axes
    sizes: list[tuple[int, int] | None] = [None if isinstance(frame, str) else frame[::-1]]
    if frame == "auto":
        sizes += [*_ANY_PHOTO, *(size for size in _LIKE_PHOTO if same_proportions(size, photo))]
    swaps = (False, True) if axes == "auto" else (axes == "swapped",)
    fits = ("centre", "stretch") if fit == "auto" else (fit,)
    frames = (
        Frame(size, "stretch" if size == (1, 1) else fit if size else "centre", swapped)
        for swapped, size, fit in product(swaps, sizes, fits)
    )
    return list(dict.fromkeys(frames))


def _holds(frame: Frame, witnesses: Sequence[Witness]) -> bool:
    """Whether the file's numbers lie within a frame, as all but a few do within the true one."""
    joints = np.concatenate([w.pose.joints for w in witnesses])[:, :: -1 if frame.swapped else 1]
    return not frame.size or bool((joints > np.multiply(frame.size, 1.05)).mean() < 0.005)


def _distinct(frames: list[Frame], witnesses: Sequence[Witness]) -> list[Frame]:
    kept: dict[Frame, np.ndarray] = {}
    for frame in frames:
        joints = np.array([frame.onto(w.pose, w.photo) / w.photo[1] for w in witnesses[:16]])
        if all(np.nanmean(np.hypot(*(joints - other).T)) > _SAME for other in kept.values()):
            kept[frame] = joints
    return list(kept)


def _by_silhouettes(
    frames: list[Frame], witnesses: Sequence[Witness], settings: Data
) -> Frame | str:
    outlines = [Outline(w.silhouette) for w in witnesses if w.silhouette is not None]
    joints = {f: [(f.onto(w.pose, w.photo) + 0.5) / w.photo[1] for w in witnesses] for f in frames}

    def measured(frame: Frame, measure: Callable[[Outline, np.ndarray], float]) -> np.ndarray:
        return np.array(list(map(measure, outlines, joints[frame], strict=True)))

    costs = {frame: measured(frame, Outline.misfit) for frame in frames}
    # Misfit alone barely tells a frame that is centred from one that is stretched.
    possible = [f for f in frames if 0.68 < np.median(measured(f, Outline.breadth)) < 1.02]
    plain = frames[0] if not frames[0].size or not possible else possible[0]
    best = min([plain, *possible], key=lambda frame: costs[frame].mean())
    doubt = 0.3 / len(witnesses)  # a few photos prove less
    if not _beats(costs[best], costs[plain], 0.85 - doubt):
        best = plain
    elif rivals := [f for f in possible if f != best and not _beats(costs[best], costs[f], 0.95)]:
        return f"they may be in {best}, or in {rivals[0]}"
    if settings.keypoint_frame == "auto":
        if (np.min(list(costs.values()), axis=0) < 0.55 * costs[best]).mean() > 0.2 + doubt:
            return "they seem to be in several frames"
        nudged = (measured(best, partial(Outline.misfit, nudge=nudge)) for nudge in _NUDGES)
        ratio = (0.8 if best == plain else 0.87) - doubt
        landed = measured(best, Outline.landed).mean()
        if landed < 0.7 or any(_beats(other, costs[best], ratio) for other in nudged):
            return "they miss the people in the photo's own frame, and in every usual one"
    return best


def _beats(costs: np.ndarray, others: np.ndarray, ratio: float) -> bool:
    return bool(costs.mean() < ratio * others.mean() and (costs < others).mean() >= 0.7)


def _by_position(frames: list[Frame], witnesses: Sequence[Witness], settings: Data) -> Frame | str:
    """Before busy backdrops, all that is known is that people stand upright, within the photo."""

    def plausible(frame: Frame) -> bool:
        joints = np.array([(frame.onto(w.pose, w.photo) + 0.5) / w.photo for w in witnesses])
        low, high = np.nanmin(joints, axis=1), np.nanmax(joints, axis=1)
        width, height = ((high - low) * [w.photo for w in witnesses]).T
        upright = np.median(height - width) >= 0 or settings.keypoint_axes != "auto"
        if settings.keypoint_frame != "auto":
            return bool(upright)
        inside = np.mean((low > -0.1) & (high < 1.1)) > 0.9
        central = abs(np.median(low[:, 0] + high[:, 0]) / 2 - 0.5) < 0.12 + 1 / len(witnesses)
        return bool(upright and inside and central and np.median(high[:, 1]) > 0.5)

    # Frames in pixels cannot be told from each other like this.
    first = frames[0]
    choices = first, replace(first, swapped=not first.swapped), Frame((1, 1), "stretch")
    found = next((frame for frame in choices if frame in frames and plausible(frame)), None)
    return found or "they do not look like upright people within these photos"
