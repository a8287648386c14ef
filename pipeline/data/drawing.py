"""Joints and regions drawn for people to look at."""

import colorsys

import numpy as np
from PIL import Image, ImageDraw

from pipeline.body import JOINTS, LIMBS, region_picture

# The models' limbs, and the head: neck to nose, nose to eyes, eyes to ears.
BONES = (*LIMBS, (1, 0), (0, 14), (0, 15), (14, 16), (15, 17))
# Round the colour wheel, as OpenPose draws them, so that left and right differ.
JOINT_COLOURS = tuple(
    tuple(round(255 * value) for value in colorsys.hsv_to_rgb(joint / JOINTS, 1, 1))
    for joint in range(JOINTS)
)


def with_skeleton(photo: Image.Image, joints: np.ndarray) -> Image.Image:
    """A copy of the photo under (18, 2) joints in its pixels. A bone has its far joint's colour."""
    picture = photo.convert("RGB")
    draw, width = ImageDraw.Draw(picture), max(1, round(max(photo.size) / 128))
    # Pillow cannot draw to a point far outside the picture.
    points = joints.clip(-4 * max(photo.size), 4 * max(photo.size)).tolist()
    seen = ~np.isnan(joints).any(axis=1)
    for start, end in BONES:
        if seen[start] and seen[end]:
            draw.line([*points[start], *points[end]], JOINT_COLOURS[end], width)
    for joint in np.flatnonzero(seen):
        draw.circle(points[joint], 1.5 * width, JOINT_COLOURS[joint], "black")
    return picture


def with_regions(photo: Image.Image, regions: np.ndarray, opacity: float = 0.6) -> Image.Image:
    """The photo in grey, tinted by indices into REGIONS, of any size."""
    colours = region_picture(regions).resize(photo.size, Image.Resampling.NEAREST)
    return Image.blend(photo.convert("L").convert("RGB"), colours.convert("RGB"), opacity)
