"""Generated pictures, and their way back from a model's size to the source's proportions."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.data.geometry import Placement, at_height
from pipeline.data.provenance import generated_png
from pipeline.errors import UserError
from pipeline.inference.inputs import check_outputs
from pipeline.inference.subjects import Subject, Trace

_PREDICTORS = {"parsing": "CASD predicts a parsing map", "edges": "SCA-GAN transfers edges"}


@dataclass(frozen=True)
class Result:
    """Each picture has the source's proportions at the model's height."""

    model: str
    trace: Trace
    image: Image.Image
    parsing: Image.Image | None = None  # CASD's prediction; its values are indices into REGIONS
    edges: Image.Image | None = None  # SCA-GAN's transferred edges

    @property
    def notes(self) -> tuple[str, ...]:
        return self.trace.notes

    def png(self, picture: str = "image") -> bytes:
        """`image`, `parsing` or `edges`, marked as synthetic."""
        if (image := getattr(self, picture)) is None:
            raise UserError(f"Only {_PREDICTORS[picture]}. Leave out --{picture}-out.")
        return generated_png(image, self.model)

    def save(
        self,
        image: files.Location,
        parsing: files.Location | None = None,
        edges: files.Location | None = None,
    ) -> None:
        """Unlike `image.save`, this marks each PNG as synthetic, and overwrites no input."""
        named = {"image": image, "parsing": parsing, "edges": edges}
        wanted = [(out, self.png(picture)) for picture, out in named.items() if out is not None]
        check_outputs([out for out, _ in wanted], self.trace.files)
        for out, content in wanted:
            files.write_bytes(out, content)


def as_source(picture: Image.Image, placement: Placement, subject: Subject) -> Image.Image:
    """A person who was cut out of their photo stays large, on more of their new background."""
    # Pillow resizes a palette image by its nearest pixel, whatever is asked.
    picture, frame = placement.undo(picture), subject.frame
    size = at_height(frame.photo, placement.canvas[1])
    if not subject.is_cut_out:
        return picture.resize(size)
    # What overhangs the photo's sides was padding, and may be lost.
    left, right = max(0, frame.corner[0]), min(frame.canvas[0], frame.corner[0] + frame.scaled[0])
    scale = min(size[1] / frame.canvas[1], size[0] / (right - left))
    width, height = (max(1, round(side * scale)) for side in frame.canvas)
    canvas = picture.resize(size)
    canvas.paste(0 if picture.mode == "P" else _background(picture), (0, 0, *size))
    corner = round((size[0] - (left + right) * scale) / 2), (size[1] - height) // 2
    canvas.paste(picture.resize((width, height)), corner)
    return canvas


def _background(picture: Image.Image) -> tuple[int, ...]:
    sides = np.asarray(picture)[:, [0, -1]]
    return tuple(np.median(sides, axis=(0, 1)).round().astype(int).tolist())
