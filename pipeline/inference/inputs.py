"""What users give: photos, keypoint files and parsing maps, by path or in memory."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from pipeline import files
from pipeline.data.images import (
    check_size,
    decode_reduced,
    encode_png,
    is_photo_name,
    read_image_bytes,
    upright_rgb,
)
from pipeline.data.parsing import SCHEMES
from pipeline.data.reading.maps import decode_regions
from pipeline.errors import UserError

# Leaves a distant person enough pixels, yet lets a phone's JPEG be decoded reduced.
_SHORTER_SIDE = 1400
MOST_ELONGATION = 20
KEYPOINT_SUFFIXES = (".json", ".csv", ".tsv", ".txt")


class Upload(NamedTuple):
    """A file that is already in memory. Its name is only for messages, and is never opened."""

    name: str
    content: bytes


type File = files.Location | Upload
type Picture = File | Image.Image


def name_of(given: object, role: str) -> str:
    """For messages."""
    if isinstance(given, Upload):
        return given.name
    return str(given) if isinstance(given, str | Path) else role


def paths_in(*given: object) -> frozenset[files.Location]:
    """An image that Pillow opened knows its file."""
    paths = (getattr(one, "filename", one) for one in given)
    return frozenset(path for path in paths if isinstance(path, str | Path) and path)


def open_photo(photo: Picture, name: str) -> tuple[Image.Image, tuple[int, int]]:
    """Upright RGB, perhaps reduced, and the (width, height) in which its joints are given."""
    if isinstance(photo, Image.Image):
        check_size(photo.size, name)
        image = upright_rgb(photo)
        size = image.size
    else:
        image, size = decode_reduced(_content(photo, name), name, _SHORTER_SIDE)
    if max(size) > MOST_ELONGATION * min(size):
        raise UserError(
            f"{name} is {size[0]}×{size[1]}, and the limit is {MOST_ELONGATION} to 1. Crop it."
        )
    return image, size


def open_regions(parsing: Picture, photo: tuple[int, int], labels: str | None) -> Image.Image:
    """Indices into REGIONS. `labels` names the map's scheme, which is otherwise detected."""
    if labels is not None and labels not in SCHEMES:
        raise UserError(f"labels must be one of {', '.join(SCHEMES)}, not {labels!r}.")
    name = name_of(parsing, "The parsing map")
    content = encode_png(parsing) if isinstance(parsing, Image.Image) else _content(parsing, name)
    return decode_regions(content, name, photo, labels, "`labels` (--labels)")


def _content(file: File, name: str) -> bytes:
    if isinstance(file, Upload):
        return file.content
    if not isinstance(file, str | Path):
        raise UserError(f"{name} must be a PIL image or a path, not {type(file).__name__}.")
    return read_image_bytes(file)


def files_of(folder: files.Location) -> list[str]:
    """A folder's photos or, if it has none, its keypoint files."""
    if not files.is_folder(folder):
        if not files.is_file(folder):
            raise UserError(f"{folder} is not a file or a folder.")
        return [str(folder)]
    names = _in_natural_order(name for name in files.file_names(folder) if name[0] != ".")
    found = [name for name in names if is_photo_name(name)]
    found = found or [name for name in names if name.lower().endswith(KEYPOINT_SUFFIXES)]
    if not found:
        raise UserError(f"{folder} holds no photos or keypoint files.")
    return [f"{str(folder).rstrip('/')}/{name}" for name in found]


def _in_natural_order(names: Iterable[str]) -> list[str]:
    """frame9 comes before frame10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name.casefold()))


def check_outputs(
    outputs: Iterable[files.Location],
    inputs: Iterable[files.Location],
    suffixes: tuple[str, ...] = (".png",),
) -> None:
    taken = list(inputs)
    for out in outputs:
        if not str(out).lower().endswith(suffixes):
            raise UserError(
                f"{out or 'An output'} needs a name that ends in {' or '.join(suffixes)}."
            )
        if any(_same_file(out, other) for other in taken):
            raise UserError(f"{out} is named twice, and would be overwritten. Choose another name.")
        taken.append(out)


def _same_file(*locations: files.Location) -> bool:
    first, second = (Path(files.absolute(one).removeprefix("file://")) for one in locations)
    if first.exists() and second.exists():  # some disks ignore letter case
        return first.samefile(second)
    return first.resolve() == second.resolve()
