import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from pipeline.data.images import (
    decode_photo,
    decode_reduced,
    encode_png,
    is_photo_name,
    upright_rgb,
)
from pipeline.data.provenance import generated_png
from pipeline.errors import UserError

NOISE = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "value", "kind", "options", "colour"),
    [
        ("L", 70, "PNG", {}, (70, 70, 70)),
        ("I;16", 257 * 70, "PNG", {}, (70, 70, 70)),
        ("I", 257 * 70, "TIFF", {}, (70, 70, 70)),
        ("LA", (0, 51), "PNG", {}, (204, 204, 204)),
        ("RGBA", (0, 0, 255, 51), "PNG", {}, (204, 204, 255)),
        ("P", 0, "PNG", {"transparency": 0}, (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "JPEG", {}, (0, 255, 255)),
        ("RGB", (1, 2, 3), "WEBP", {"lossless": True}, (1, 2, 3)),
        ("RGB", (1, 2, 3), "BMP", {}, (1, 2, 3)),
    ],
)
def test_every_kind_of_photo_becomes_rgb(mode, value, kind, options, colour):
    content = saved(Image.new(mode, (8, 8), value), kind, **options)
    assert decode_photo(content, "photo").getcolors() == [(64, colour)]


def on_its_side(pixels, kind, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(Image.fromarray(pixels), kind, exif=exif.tobytes(), **options)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "HEIF", "AVIF", "TIFF"])
def test_a_phones_photo_is_turned_upright_once(kind):
    pixels = np.kron(NOISE[..., :1], np.ones((16, 16, 3), np.uint8))
    content = on_its_side(pixels, kind)
    original = Image.open(io.BytesIO(content))
    for photo in (decode_photo(content, "photo"), upright_rgb(upright_rgb(original))):
        assert np.abs(np.asarray(photo, int) - np.rot90(pixels, -1)).mean() < 3


@pytest.mark.parametrize(("kind", "size"), [("JPEG", (24, 16)), ("PNG", (96, 64))])
def test_a_jpeg_is_decoded_no_larger_than_needed(kind, size):
    photo, full = decode_reduced(on_its_side(np.zeros((96, 64, 3), np.uint8), kind), "photo", 10)
    assert (photo.size, full) == (size, (96, 64))


def test_a_damaged_photo_is_named():
    png = encode_png(Image.fromarray(NOISE))
    short_header = png[:11] + b"\1" + png[12:]
    for content in (b"", b"<html>", png[:60], short_header):
        with pytest.raises(
            UserError, match=r"^a\.png (is empty|(is not|cannot be read as) an image)"
        ):
            decode_photo(content, "a.png")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_314, 60_000])
def test_a_huge_photo_is_refused_by_its_header(side):
    png = encode_png(Image.fromarray(NOISE))
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(UserError, match="limit of 128 megapixels"):
        decode_photo(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], "a.png")


@given(st.sampled_from(["PNG", "JPEG", "WEBP", "BMP"]), st.floats(0, 1))
def test_a_cut_file_is_refused_unless_every_pixel_is_there(kind, share):
    whole = saved(Image.fromarray(NOISE), kind)
    try:
        outcome = decode_photo(whole[: int(share * len(whole))], "cut").tobytes()
    except UserError as error:
        outcome = str(error)[:3]
    assert outcome in ("cut", decode_photo(whole, "whole").tobytes())


def test_a_generated_png_says_so_and_keeps_its_pixels():
    image = Image.open(io.BytesIO(generated_png(Image.fromarray(NOISE), "casd")))
    assert image.text["Software"] == "posewright (casd)"
    assert "Synthetic" in image.text["Description"]
    np.testing.assert_array_equal(image, NOISE)


def test_stray_files_are_not_photos():
    names = ["a.JPG", "b.c.webp", "._a.jpg", ".DS_Store", "Thumbs.db", "a.jpg.txt"]
    assert list(filter(is_photo_name, names)) == ["a.JPG", "b.c.webp"]
