"""Image bytes to pixels and back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image, ImageOps

from pipeline import files
from pipeline.errors import UserError

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
WHITE = (255, 255, 255)


@contextmanager
def opened(content: bytes, name: object) -> Iterator[Image.Image]:
    """An image as its file holds it. A failure to decode it is reported under `name`."""
    try:
        yield Image.open(io.BytesIO(content))
    except Image.UnidentifiedImageError:
        raise UserError(f"{name} is not an image.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{name} cannot be read as an image: {error}") from error


def decode_photo(content: bytes, name: object) -> Image.Image:
    """An upright 8-bit RGB photo, with anything transparent on white."""
    with opened(content, name) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):
            image = image.point(lambda value: value / 257 + 0.5)
        if image.has_transparency_data:
            backdrop = Image.new("RGBA", image.size, WHITE)
            image = Image.alpha_composite(backdrop, image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")


def read_photo(location: files.Location) -> Image.Image:
    return decode_photo(files.read_bytes(location), location)


def encode_png(image: Image.Image, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", **options)
    return buffer.getvalue()


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES) and not name.startswith(".")
