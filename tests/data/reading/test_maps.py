import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from pipeline.body import region_picture
from pipeline.data.images import encode_png
from pipeline.data.mannequins.writing import PALETTE
from pipeline.data.reading.maps import decode_map, decode_regions
from pipeline.errors import UserError

COLOURS = np.reshape(PALETTE, (-1, 3)).astype(np.uint8)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def png(array, palette=None):
    image = Image.fromarray(array)
    if palette is not None:
        image.putpalette(palette)
    return encode_png(image)


@given(arrays(np.uint8, (5, 4), elements=st.integers(0, 19)))
def test_every_form_of_a_map_gives_its_labels(labels):
    forms = [
        png(labels),
        png(labels.astype(np.uint16)),
        png(labels, PALETTE),
        png(labels, bytes(range(255, 195, -1))),
        png(19 - labels, COLOURS[::-1].tobytes()),  # reordered by an optimiser
        png(COLOURS[labels]),
        png(np.dstack([labels] * 3 + [np.full_like(labels, 255)])),
        npy(np.asfortranarray(labels, ">i8")),
        npy(labels[..., None].astype(np.float32)),
    ]
    for content in forms:
        np.testing.assert_array_equal(decode_map(content, "map").labels, labels)


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_our_own_picture_of_regions_comes_back(mode):
    regions = np.arange(8, dtype=np.uint8).reshape(4, 2)
    content = encode_png(region_picture(regions).convert(mode))
    np.testing.assert_array_equal(decode_regions(content, "map", (100, 201)), regions)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (png(np.full((5, 4, 3), (1, 2, 3), np.uint8)), "no known palette: #010203"),
        (png(np.full((5, 4), 20, np.uint8)), "holds label 20, which the scheme lip"),
        (png(np.zeros((5, 5), np.uint8)), "is 5×5 but its photo is 4×5"),
        (npy(np.full((5, 4), 0.5)), "whole number"),
        (npy(np.full((5, 4), -1)), "whole number"),
        (npy(np.zeros((5, 4, 20))), r"shape \(5, 4, 20\)"),
        (npy(np.full((5, 4), None)), "holds object"),
        (npy(np.zeros((5, 4)))[:-1], "damaged"),
        (npy(np.zeros((5, 4))).replace(b"(5, 4), }        ", b"(50000, 40000), }"), "megapixels"),
    ],
    ids=range(9),
)
def test_a_map_that_would_mislead_is_refused(content, message):
    with pytest.raises(UserError, match=f"^map .*{message}"):
        decode_regions(content, "map", (4, 5), "lip")
