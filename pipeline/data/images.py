"""Image bytes to pixels and back."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from pipeline import files
from pipeline.errors import UserError

PHOTO_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
)
# Pillow would try others too, such as EPS, for which it runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "AVIF", "HEIF", "TIFF", "GIF")
MOST_PIXELS = 128_000_000
MOST_IMAGE_BYTES = 256 * 2**20
WHITE = (255, 255, 255)

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit is below a 108-megapixel phone photo.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def opened(content: bytes, name: object) -> Iterator[Image.Image]:
    """An image as its file holds it. A failure to decode it is reported under `name`."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        check_size(image.size, name)
        yield image
    except Image.UnidentifiedImageError:
        raise UserError(f"{name} is {'not an image' if content else 'empty'}.") from None
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except UserError:
        raise
    except Exception as error:  # on damaged metadata, decoders raise errors of any kind
        cause = str(error).strip().rstrip(".")
        raise UserError(f"{name} cannot be read as an image: {cause}.") from error


def check_size(size: tuple[int, int], name: object) -> None:
    if size[0] * size[1] > MOST_PIXELS:
        raise _too_large(name)


def _too_large(name: object) -> UserError:
    return UserError(f"{name} is over the limit of {MOST_PIXELS // 10**6} megapixels. Reduce it.")


def upright_rgb(image: Image.Image) -> Image.Image:
    """8-bit RGB, turned as its EXIF says, with anything transparent on white.

    The argument is not changed, but is itself the result if it needs nothing done.
    """
    image.load()
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        image = Image.fromarray((np.asarray(image).clip(0, 2**16 - 1) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, WHITE)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _orientation(image: Image.Image) -> object:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def is_stored_sideways(image: Image.Image) -> bool:
    return _orientation(image) in (5, 6, 7, 8)


def decode_photo(content: bytes, name: object) -> Image.Image:
    with opened(content, name) as image:
        return upright_rgb(image)


def decode_reduced(
    content: bytes, name: object, shorter_side: int
) -> tuple[Image.Image, tuple[int, int]]:
    """A photo, and its upright (width, height) at full size.

    A JPEG is decoded at a half, quarter or eighth of that if no side falls below `shorter_side`,
    which saves most of the time and memory. Other formats come at full size.
    """
    with opened(content, name) as image:
        if image.format not in ("JPEG", "MPO"):
            photo = upright_rgb(image)
            return photo, photo.size
        width, height = image.size
        image.draft(None, (shorter_side, shorter_side))
        turned = is_stored_sideways(image)
        return upright_rgb(image), (height, width) if turned else (width, height)


def read_image_bytes(location: files.Location) -> bytes:
    return files.read_at_most(location, MOST_IMAGE_BYTES)


def read_photo(location: files.Location) -> Image.Image:
    return decode_photo(read_image_bytes(location), location)


def encode_png(image: Image.Image, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", **options)
    return buffer.getvalue()


def data_uri(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES) and not name.startswith(".")
