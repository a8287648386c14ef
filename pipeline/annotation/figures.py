"""Reads the head's maps: who is where, and which cells and joints belong to each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pipeline.annotation.head import JOINT_CELLS, REGION_CELLS
from pipeline.annotation.interface import Box

NECK = 1
# The chance from which a joint is given.
SURE = 0.2
# Cosines to the training photos' people: for a patch to be kept, and for a figure on average.
_FAMILIAR_PATCH, _FAMILIAR_FIGURE = 0.25, 0.4
_FEWEST_JOINTS = 4
# In the regions' cells: the gap that parts of one body may have between them, and a figure's reach.
_GAP, _REACH = 2, 4
_COARSER = REGION_CELLS // JOINT_CELLS


class Maps(NamedTuple):
    """One picture's."""

    joints: np.ndarray  # (18, 2h, 2w) chances
    foreground: np.ndarray  # (4h, 4w) bool
    likeness: np.ndarray  # (4h, 4w)


@dataclass(frozen=True, eq=False)
class Figure:
    box: Box
    # The cells that are near this figure, and nearer to it than to another.
    territory: np.ndarray
    # (18, 2) as shares of the width and the height; NaN where unsure.
    joints: np.ndarray
    likeness: float

    @property
    def is_person(self) -> bool:
        found = np.isfinite(self.joints[:, 0]).sum()
        return bool(found >= _FEWEST_JOINTS and self.likeness >= _FAMILIAR_FIGURE)


def outlines(maps: Maps) -> list[np.ndarray]:
    """A mask for each shape that may be a person. Those who touch are parted by their necks."""
    body = maps.foreground & (maps.likeness >= _FAMILIAR_PATCH)
    blobs, count = ndimage.label(ndimage.maximum_filter(body, 1 + _GAP))
    necks, found = _peaks(maps.joints[NECK]) * _COARSER, []
    for number in range(1, count + 1):
        blob = blobs == number
        if (mask := blob & body).sum() < REGION_CELLS**2:
            continue
        columns: list[int] = []
        for row, column in necks:
            if blob[row, column] and all(abs(column - c) > mask.any(1).sum() / 9 for c in columns):
                columns.append(column)
        nearest = np.abs(np.arange(mask.shape[1])[:, None] - (columns or [0])).argmin(1)
        found += [part for each in np.unique(nearest) if (part := mask & (nearest == each)).any()]
    return found


def figures(maps: Maps) -> list[Figure]:
    masks = outlines(maps)
    if not masks:
        return []
    distances = np.stack([ndimage.distance_transform_edt(~mask) for mask in masks])
    territories = (distances == distances.min(0)) & (distances <= _REACH)
    return [
        Figure(Box.around(mask), own, joints_within(maps, own), float(maps.likeness[mask].mean()))
        for mask, own in zip(masks, territories, strict=True)
    ]


def joints_within(maps: Maps, territory: np.ndarray) -> np.ndarray:
    """Each joint is the centre of its heaviest blob."""
    chances = maps.joints * territory[::_COARSER, ::_COARSER]
    rows, columns = chances.shape[1:]
    y, x = np.mgrid[:rows, :columns] + 0.5
    best = _mass(chances).reshape(len(chances), -1).argmax(1)[:, None, None]
    away = np.maximum(np.abs(x - x.flat[best]), np.abs(y - y.flat[best]))
    blobs = chances * (away <= 2)
    weights = blobs**2 + 1e-12
    centres = [(weights * axis).sum((1, 2)) / weights.sum((1, 2)) for axis in (x, y)]
    sure = blobs.sum((1, 2))[:, None] >= SURE
    return np.where(sure, np.stack(centres, axis=1) / (columns, rows), np.nan)


def _mass(chances: np.ndarray) -> np.ndarray:
    return 9 * ndimage.uniform_filter(chances, 3, mode="constant", axes=(-2, -1))


def _peaks(chances: np.ndarray) -> np.ndarray:
    """Rows and columns, the surest first."""
    mass = _mass(chances)
    peaks = (mass == ndimage.maximum_filter(mass, 3)) & (mass >= SURE)
    return np.argwhere(peaks)[np.argsort(-mass[peaks])]
