"""Label schemes, and the merge of a parser's own labels into CASD's regions."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from pipeline.body import REGIONS

# A name in SCHEMES, or the like of one of its values.
type Scheme = str | Mapping[str, Sequence[int]]

_LIP = {
    "background": (0,),
    "pants": (9, 12),
    "hair": (1, 2),
    "gloves": (3,),
    "face": (4, 13),
    "upper_clothes": (5, 6, 7, 10, 11),
    "arms": (14, 15),
    "legs": (8, 16, 17, 18, 19),
}
_REGIONS = {region: (index,) for index, region in enumerate(REGIONS)}
# For each label scheme, the labels that make up each region.
SCHEMES: dict[str, Mapping[str, Sequence[int]]] = {
    "lip": _LIP,
    # 10 is the skin of the neck and chest, where LIP has jumpsuits.
    "cihp": _LIP | {"face": (4, 10, 13), "upper_clothes": (5, 6, 7, 11)},
    "atr": {
        "background": (0, 16),  # and bags, as in LIP
        "pants": (5, 6, 8),
        "hair": (1, 2),
        "face": (3, 11),
        "upper_clothes": (4, 7, 17),
        "arms": (14, 15),
        "legs": (9, 10, 12, 13),
    },
    # CASD's eight classes. In ADGAN's, 3 is a skirt.
    "regions": _REGIONS,
    "adgan": _REGIONS | {"pants": (1, 3), "gloves": ()},
    # The ten classes of Song et al.'s semantic parsing transformation.
    "spt": {
        "background": (0,),
        "pants": (4, 5),
        "hair": (2,),
        "face": (1,),
        "upper_clothes": (3,),
        "arms": (6, 7),
        "legs": (8, 9),
    },
}
LIP = "lip"
UNKNOWN = 255


def merge_regions(labels: Image.Image, scheme: Scheme) -> np.ndarray:
    return np.array(labels.point(region_of_label(scheme)))


def region_of_label(scheme: Scheme) -> list[int]:
    """For each of the 256 labels, an index into REGIONS, or UNKNOWN."""
    table = [UNKNOWN] * 256
    for region, labels in (SCHEMES[scheme] if isinstance(scheme, str) else scheme).items():
        for label in labels:
            table[label] = REGIONS.index(region)
    return table
