"""Parsing maps as parsers and editors save them: palette, grey or colour images, and `.npy`."""

import io
from collections.abc import Mapping, Sequence
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from pipeline.body import REGION_COLOURS
from pipeline.config.data import Data
from pipeline.data.images import check_size, opened, read_image_bytes
from pipeline.data.parsing import UNKNOWN, Scheme, merge_regions, region_of_label
from pipeline.data.reading.schemes import detect_scheme
from pipeline.errors import UserError

type Colour = tuple[int, ...]


def _palette(colours: bytes) -> dict[Colour, int]:
    return {tuple(colours[at : at + 3]): at // 3 for at in range(0, len(colours), 3)}


# PASCAL VOC's, which SCHP uses: a label's bits are dealt in turn to red, green and blue.
_VOC: dict[Colour, int] = {
    tuple(128 * (n >> c & 1) + 64 * (n >> c + 3 & 1) for c in range(3)): n for n in range(32)
}
_LIP = _palette(
    bytes.fromhex(
        "000000 800000 ff0000 005500 aa0033 ff5500 000055 0077dd 555500 005555 "
        "553300 345680 008000 0000ff 33aadd 00ffff 55ffaa aaff55 ffff00 ffaa00"
    )
)
# MATLAB wrote VITON's palette with some values one lower.
_LIP |= {tuple(v - (v in (170, 221, 255)) for v in colour): n for colour, n in _LIP.items()}
_GREYS: dict[Colour, int] = {(n, n, n): n for n in range(64)}
_OWN = _palette(REGION_COLOURS)


class Map(NamedTuple):
    labels: Image.Image  # 8-bit grey
    scheme: str | None = None  # where the file itself tells


def decode_map(content: bytes, name: object, colours: Mapping[Colour, int] | None = None) -> Map:
    """`colours` gives the label of each colour, in place of the usual palettes."""
    if content.startswith(npy.MAGIC_PREFIX):
        return Map(_as_labels(_decode_array(content, name), name))
    with opened(content, name) as image:
        if image.format in ("JPEG", "MPO"):
            raise UserError(f"{name} is a JPEG, which blurs labels. Save parsing maps as PNG.")
        if image.mode == "P":
            return _from_palette(image, name, colours)
        if image.mode in ("RGB", "RGBA", "LA") or colours:
            return _from_colours(image.convert("RGB"), name, colours)
        return Map(_as_labels(np.asarray(image), name))


def _from_palette(image: Image.Image, name: object, own: Mapping[Colour, int] | None) -> Map:
    """Colours come before indices, since an editor or optimiser may reorder the palette."""
    indices = Image.frombytes("L", image.size, image.tobytes())
    palette, used = image.getpalette() or [], labels_in(indices)
    shown = [tuple(palette[3 * index : 3 * index + 3]) for index in used]
    known = _known_palette(shown, name, own)
    if not known or (len(set(shown)) < len(shown) and not own):
        return Map(indices)
    table = [0] * 256
    for index, colour in zip(used, shown, strict=True):
        table[index] = known[colour]
    return Map(indices.point(table), "regions" if known is _OWN else None)


def _from_colours(image: Image.Image, name: object, own: Mapping[Colour, int] | None) -> Map:
    if not (counted := image.getcolors(256)):
        raise UserError(
            f"{name} has over 256 colours, so it is a photo, or a map that was resized smoothly. "
            "Give the parser's own output."
        )
    shown: list[Colour] = [colour for _, colour in counted]  # type: ignore[misc]
    if not (known := _known_palette(shown, name, own)):
        raise UserError(
            f"{name} has colours of no known palette: {_named(shown)}. "
            "Give each region's colours as data.labels."
        )
    packed = np.asarray(image.convert("RGBX")).view("<u4")[..., 0] & 0xFFFFFF
    labels = np.zeros(packed.shape, np.uint8)
    for colour in shown:
        labels[packed == int.from_bytes(colour, "little")] = known[colour]
    return Map(Image.fromarray(labels), "regions" if known is _OWN else None)


def _known_palette(
    shown: Sequence[Colour], name: object, own: Mapping[Colour, int] | None
) -> Mapping[Colour, int] | None:
    if own and (unknown := [colour for colour in shown if colour not in own]):
        raise UserError(f"{name} has colours that data.labels lacks: {_named(unknown)}.")
    usual = (known for known in (_GREYS, _VOC, _LIP, _OWN) if all(c in known for c in shown))
    return own or next(usual, None)


def _named(colours: Sequence[Colour]) -> str:
    names = [f"#{bytes(colour).hex()}" for colour in sorted(colours)]
    return ", ".join(names[:20]) + (", …" if len(names) > 20 else "")


def _decode_array(content: bytes, name: object) -> np.ndarray:
    """Unlike `np.load`, this looks at the header before it allocates anything."""
    file = io.BytesIO(content)
    try:
        first = npy.read_magic(file) == (1, 0)
        header = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
        shape, by_column, kind = header
        sides = [side for side in shape if side != 1]
        if len(sides) != 2 or min(sides) < 1 or kind.kind not in "biuf":
            raise UserError(
                f"{name} holds {kind} of shape {shape}. A parsing map holds one label a pixel."
            )
        check_size((sides[0], sides[1]), name)
        values = np.frombuffer(content, kind, sides[0] * sides[1], file.tell())
        return values.reshape(sides, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise UserError(f"{name} is a damaged NumPy file: {error}.") from error


def _as_labels(values: np.ndarray, name: object) -> Image.Image:
    with np.errstate(invalid="ignore"):
        labels = values.astype(np.uint8)
    if values.ndim != 2 or not np.array_equal(labels, values):
        raise UserError(f"{name} must hold one whole number from 0 to 255 for each pixel.")
    return Image.fromarray(labels)


def labels_in(labels: Image.Image) -> list[int]:
    return [label for label, count in enumerate(labels.histogram()) if count]


def blur(labels: Image.Image) -> float:
    """The share of the steps along a map's rows that go on, the same way, at the next pixel."""
    steps = np.sign(np.diff(np.asarray(labels).astype(np.int16)))
    return float((steps[:, 1:] * steps[:, :-1] > 0).sum() / max(1, int(np.count_nonzero(steps))))


def same_proportions(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return abs(first[0] / first[1] * second[1] / second[0] - 1) <= 0.02


def fitted(
    labels: Image.Image, photo: tuple[int, int], name: object, fit: str | None = None
) -> Image.Image:
    """In the photo's proportions. A map in others must be told how to `fit`."""
    if same_proportions(labels.size, photo):
        return labels
    size = max(1, round(labels.height * photo[0] / photo[1])), labels.height
    if fit is None:
        raise UserError(
            f"{name} is {labels.width}×{labels.height} but its photo is {photo[0]}×{photo[1]}. "
            "A parsing map must have its photo's proportions."
        )
    check_size(size, name)
    if fit == "stretch":
        return labels.resize(size, Image.Resampling.NEAREST)
    left = (labels.width - size[0]) // 2
    return labels.crop((left, 0, left + size[0], size[1]))


def read_labels(settings: Data, path: str, photo: tuple[int, int], fit: str | None) -> Image.Image:
    """A data set's map, in the proportions of its (width, height) photo."""
    content = read_image_bytes(f"{settings.path}/{path}")
    return fitted(decode_map(content, path, settings.colours).labels, photo, path, fit)


def check_labels(labels: Image.Image, scheme: Scheme, name: object) -> None:
    table = region_of_label(scheme)
    if unknown := [label for label in labels_in(labels) if table[label] == UNKNOWN]:
        whose = f"the scheme {scheme}" if isinstance(scheme, str) else "data.labels"
        raise UserError(f"{name} holds label {unknown[0]}, which {whose} does not have.")


def decode_regions(
    content: bytes,
    name: object,
    photo: tuple[int, int],
    scheme: Scheme | None = None,
    setting: str = "the label scheme",
) -> Image.Image:
    """One parsing file as indices into REGIONS, in the proportions of its (width, height) photo.

    Without a `scheme`, the labels' layout decides, or the message asks for `setting`.
    """
    labels, stated = decode_map(content, name)
    labels = fitted(labels, photo, name)
    scheme = stated or scheme or detect_scheme([labels], name, setting)
    check_labels(labels, scheme, name)
    return Image.fromarray(merge_regions(labels, scheme))
