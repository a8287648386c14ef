"""What every annotator offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image


class Box(NamedTuple):
    """Edges, as shares of a photo's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def prominence(self) -> float:
        """Large, and near the middle: a frame's subject, rather than a neighbour at its side."""
        return self.area * (1 - 2 * abs(self.centre[0] - 0.5)) ** 2

    def share_in(self, other: Box) -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(0, width) * max(0, height) / self.area

    def inside(self, frame: Box) -> Box:
        """From shares of `frame` to shares of the photo that it was cut from."""
        corner, size = (frame.left, frame.top) * 2, (frame.width, frame.height) * 2
        return Box(*(c + edge * s for c, edge, s in zip(corner, self, size, strict=True)))

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        edges = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
        return cls(*(edges / (mask.shape[::-1] * 2)).tolist())


@dataclass(frozen=True)
class Framing:
    """How the training photos show a person."""

    aspect: float = 176 / 256  # width over height
    # The share of the height that a person fills: usually, and at the least.
    usual: float = 0.92
    least: float = 0.75


@dataclass(frozen=True, eq=False)
class Annotation:
    # (18, 2) x and y in the photo's pixels; NaN where unsure.
    joints: np.ndarray
    # Indices into REGIONS. It covers the photo, but may have another size.
    regions: Image.Image
    # The labels are the first one's. With nobody here, they are a guess.
    people: list[Box]


class Annotator(Protocol):
    """Photos are upright RGB. Several threads may share an annotator."""

    @property
    def framing(self) -> Framing: ...

    def annotate(self, photos: Sequence[Image.Image]) -> list[Annotation]:
        """One look at each photo, for its most prominent person, who should fill much of it."""

    def search(self, photo: Image.Image) -> list[Box]:
        """Everyone in a photo of any shape, near or far."""
