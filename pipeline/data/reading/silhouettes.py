"""Where the person is in a photo, roughly: the evidence for how its labels lie on it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt, median_filter
from scipy.spatial.distance import cdist

from pipeline.data.drawing import BONES
from pipeline.data.geometry import shrink

_SIDE = 48
# Of 255. A plain backdrop stays within the first; shadows stay within the second.
_PLAIN, _PERSON = 14, 40


def of_regions(regions: Image.Image) -> np.ndarray | None:
    mask = np.asarray(shrink(regions.size, _SIDE).labels(regions)) > 0
    return mask if mask.any() and not mask.all() else None


def of_photo(photo: Image.Image) -> np.ndarray | None:
    """What differs from the photo's sides. None unless the backdrop is plain."""
    pixels = np.asarray(shrink(photo.size, _SIDE).image(photo), np.float32)
    contrast = _contrast(pixels)
    # DeepFashion's square photos are padded with white, beside a backdrop that may be grey.
    full = np.flatnonzero((contrast > _PLAIN).all(axis=0))
    first, last = (full[0] + 1, full[-1]) if len(full) > max(4, pixels.shape[1] / 2) else (0, None)
    contrast = _contrast(pixels[:, first:last])
    mask = np.zeros(pixels.shape[:2], bool)
    mask[:, first:last] = contrast > _PERSON
    plain = (contrast[:, [0, -1]] > _PLAIN).mean() < 0.2 and mask[0].mean() < 0.5
    # White clothes leave holes.
    between = np.maximum.accumulate(mask, 1) & np.maximum.accumulate(mask[:, ::-1], 1)[:, ::-1]
    return between if plain and 0.02 < between.mean() < 0.7 else None


def _contrast(pixels: np.ndarray) -> np.ndarray:
    # The median passes over an arm at the edge, and follows a backdrop that darkens downwards.
    sides = median_filter(pixels[:, [0, -1]], (len(pixels) // 2 | 1, 1, 1))
    across = np.linspace(0, 1, pixels.shape[1])[:, None]
    return np.abs(pixels - sides[:, :1] * (1 - across) - sides[:, 1:] * across).max(axis=2)


class Outline:
    """Measures skeletons against one silhouette. Joints and distances are in photo heights."""

    def __init__(self, mask: np.ndarray) -> None:
        self.distances = distance_transform_edt(~mask) / len(mask)
        self.body = (np.argwhere(mask)[:, ::-1] + 0.5) / len(mask)
        self.top = np.array([mask.shape[1] / len(mask) / 2, 0])

    def misfit(self, joints: np.ndarray, nudge: Sequence[float] = (1, 1, 0, 0)) -> float:
        """From bones to body and back. One way alone would favour a shrunken skeleton."""
        joints = (joints - self.top) * nudge[:2] + nudge[2:] + self.top
        starts, ends = joints[np.transpose(BONES)]
        points = _seen(np.concatenate([joints, (2 * starts + ends) / 3, (starts + 2 * ends) / 3]))
        # Far down and below the last joint, as on thighs whose knees are cut off, no bone is due.
        body = self._above(max(points[:, 1].max(), 0.7))
        uncovered = cdist(body[:: len(body) // 120 + 1], points).min(axis=1)
        return self._outside(points).mean() + uncovered.mean()

    def breadth(self, joints: np.ndarray) -> float:
        """The skeleton's width over the body's: about 0.85 in any pose."""
        joints = _seen(joints)
        body = self._above(0.9 * joints[:, 1].max())  # without the floor
        return np.ptp(joints[:, 0]) / (np.ptp(body[:, 0]) + 1 / len(self.distances))

    def landed(self, joints: np.ndarray) -> float:
        """The share of joints on the body."""
        return (self._outside(_seen(joints)) < 0.04).mean()

    def _above(self, depth: float) -> np.ndarray:
        return self.body[: max(1, np.searchsorted(self.body[:, 1], depth).item())]

    def _outside(self, points: np.ndarray) -> np.ndarray:
        height, width = self.distances.shape
        inside = (points * height).clip(0, (width - 0.01, height - 0.01))
        columns, rows = inside.astype(int).T
        return self.distances[rows, columns] + np.hypot(*(points - inside / height).T)


def _seen(points: np.ndarray) -> np.ndarray:
    return points[~np.isnan(points[:, 0])]
