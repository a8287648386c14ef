from typing import get_args

import numpy as np
from PIL import Image

from pipeline.body import REGIONS
from pipeline.config.data import SchemeName
from pipeline.data.parsing import LIP, SCHEMES, merge_regions

LABELS = np.arange(20, dtype=np.uint8).reshape(5, 4)


def test_each_of_lips_labels_has_its_region():
    regions = [
        *("background", "hair", "hair", "gloves", "face"),  # nothing, hat, hair, glove, sunglasses
        *["upper_clothes"] * 3,  # top, dress, coat
        *("legs", "pants"),  # socks, pants
        *["upper_clothes"] * 2,  # jumpsuit, scarf
        *("pants", "face", "arms", "arms"),  # skirt, face, arms
        *["legs"] * 4,  # legs, shoes
    ]
    merged = merge_regions(Image.fromarray(LABELS), LIP)
    assert [REGIONS[index] for index in merged.flat] == regions


def test_every_scheme_can_be_named_and_gives_each_of_its_labels_one_region():
    assert tuple(SCHEMES) == get_args(SchemeName.__value__)
    labels = [sorted(n for own in scheme.values() for n in own) for scheme in SCHEMES.values()]
    assert labels == [list(range(count)) for count in (20, 20, 18, 8, 8, 10)]
