"""The one geometry that moves a photo, its joints and its labels to a model's size together."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from pipeline.config.networks import Fit
from pipeline.data.images import WHITE


@dataclass(frozen=True)
class Placement:
    """A photo resized to `scaled` and laid on a `canvas` with its corner at `corner`.

    Sizes are (width, height), as in Pillow. A crop has a negative corner.
    """

    photo: tuple[int, int]
    scaled: tuple[int, int]
    corner: tuple[int, int]
    canvas: tuple[int, int]

    def image(self, image: Image.Image) -> Image.Image:
        return self._lay(image, Image.Resampling.BICUBIC, WHITE)

    def labels(self, labels: Image.Image) -> Image.Image:
        return self._lay(labels, Image.Resampling.NEAREST, 0)

    def joints(self, joints: np.ndarray) -> np.ndarray:
        """(18, 2) x and y, where a whole number is a pixel's centre."""
        scale = np.divide(self.scaled, self.photo)
        return ((joints + 0.5) * scale - 0.5 + self.corner).astype(np.float32)

    def in_photo(self, points: np.ndarray) -> np.ndarray:
        """From the canvas back to the photo, where a whole number is a pixel's corner."""
        return (points - self.corner) * self.photo / self.scaled

    def undo(self, image: Image.Image) -> Image.Image:
        """What lies where the photo was laid: without padding, and blank where it was cropped."""
        blank = WHITE if image.mode == "RGB" else 0
        return _paste(image, self.scaled, (-self.corner[0], -self.corner[1]), blank)

    def _lay(
        self, image: Image.Image, resampling: Image.Resampling, blank: int | tuple[int, ...]
    ) -> Image.Image:
        return _paste(image.resize(self.scaled, resampling), self.canvas, self.corner, blank)


def place(photo: tuple[int, int], size: tuple[int, int], fit: Fit) -> Placement:
    """How a (width, height) photo goes onto a model's (height, width) `size`."""
    canvas = scaled = size[1], size[0]
    if fit != "stretch":
        scale = (min if fit == "pad" else max)(canvas[0] / photo[0], canvas[1] / photo[1])
        scaled = _scale(photo, scale)
    corner = (canvas[0] - scaled[0]) // 2, (canvas[1] - scaled[1]) // 2
    return Placement(photo, scaled, corner, canvas)


def shrink(photo: tuple[int, int], shorter_side: int) -> Placement:
    """Keeps the photo's proportions, and never enlarges it."""
    scaled = _scale(photo, min(1, shorter_side / min(photo)))
    return Placement(photo, scaled, (0, 0), scaled)


def at_height(photo: tuple[int, int], height: int) -> tuple[int, int]:
    return _scale(photo, height / photo[1])


def _scale(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _paste(
    image: Image.Image, size: tuple[int, int], corner: tuple[int, int], blank: int | tuple[int, ...]
) -> Image.Image:
    if image.size == size and corner == (0, 0):
        return image
    canvas = Image.new(image.mode, size, blank)
    if palette := image.getpalette():
        canvas.putpalette(palette)
    canvas.paste(image, corner)
    return canvas
