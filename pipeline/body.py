"""The body as every model sees it: OpenPose's 18 joints, 12 limbs and CASD's 8 regions."""

import numpy as np
from PIL import Image

JOINTS = 18
# Neck to each shoulder, the arms, neck to each hip, and the legs.
LIMBS = (
    *((1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7)),
    *((1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13)),
)
REGIONS = ("background", "pants", "hair", "gloves", "face", "upper_clothes", "arms", "legs")
REGION_COLOURS = bytes.fromhex("f5f5f5 2e5eaa 784828 9650be fac878 e24c42 46b4a0 8cbe46")


def region_picture(regions: np.ndarray) -> Image.Image:
    """A palette image: its values are indices into REGIONS, and it shows as colours."""
    picture = Image.fromarray(regions)
    picture.putpalette(REGION_COLOURS)
    return picture
