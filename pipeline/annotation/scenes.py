"""Training pictures: labelled photos moved, mirrored, and cut out onto other backgrounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from pipeline.data.images import WHITE

# Each joint's counterpart on the body's other side.
MIRRORED = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]


class Labelled(NamedTuple):
    image: Image.Image
    joints: np.ndarray  # (18, 2) in the image's pixels; in a scene, (people, 18, 2)
    regions: Image.Image  # of the image's size


def make_scene(
    draw: Callable[[], Labelled], size: tuple[int, int], rng: np.random.Generator
) -> Labelled:
    """`draw` gives another photo at each call. `size` is (width, height)."""
    kind = rng.choice(["as taken", "elsewhere", "far", "group"], p=[0.45, 0.22, 0.1, 0.23])
    if kind == "as taken":
        image, joints, regions = _moved(draw(), size, rng.uniform(0.88, 1.12), 0.5, rng)
        canvas = Image.new("RGB", size, WHITE)
        canvas.paste(image, mask=image)
        return Labelled(_retouched(canvas, rng), joints[None], regions)
    if kind == "group":
        # Two side by side, or a frame's subject in front of a neighbour on each side.
        scale, sides = rng.uniform(0.55, 1), (-0.5, 0.5) if rng.random() < 0.5 else (-1, 1, 0)
        gap = scale * rng.uniform(0.2, 0.45) * size[1] / size[0]
        places = [(scale * rng.uniform(0.85, 1.1), 0.5 + side * gap) for side in sides]
    elif kind == "far":
        places = [(rng.uniform(0.3, 0.6), rng.uniform(0.2, 0.8))]
    else:
        places = [(rng.uniform(0.65, 1.1), rng.uniform(0.4, 0.6))]
    canvas, labels, people = _background(size, rng), Image.new("L", size), []
    for scale, across in places:
        image, joints, regions = _moved(draw(), size, scale, across, rng)
        outline = regions.point(lambda region: 255 * (region > 0))
        canvas.paste(image, mask=outline.filter(ImageFilter.BoxBlur(0.5)))
        labels.paste(regions, mask=outline)
        people.append(joints)
    return Labelled(_retouched(canvas, rng), np.stack(people), labels)


def _moved(
    photo: Labelled, size: tuple[int, int], scale: float, across: float, rng: np.random.Generator
) -> Labelled:
    """At `scale` times the canvas's height, with its middle about `across` the width.

    The image is transparent beyond the photo.
    """
    height = round(scale * size[1])
    own = max(1, round(height * photo.image.width / photo.image.height)), height
    joints = (photo.joints + 0.5) * own / photo.image.size
    mirror, angle = rng.choice([-1, 1]), rng.normal(0, 0.06)
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * [mirror, 1]
    slack = np.array([0.05, 0.02 + abs(1 - scale) / 2])
    middle = (rng.uniform(-slack, slack) + np.array([across, 0.5])) * size
    shift = middle - turn @ own / 2
    joints = joints[MIRRORED if mirror < 0 else slice(None)] @ turn.T + shift
    joints[((joints < 0) | (joints >= size)).any(axis=1)] = np.nan
    # Pillow asks where each new pixel comes from.
    back = size, Image.Transform.AFFINE, np.c_[turn.T, -turn.T @ shift].ravel().tolist()
    image = photo.image.resize(own).convert("RGBA").transform(*back, Image.Resampling.BILINEAR)
    regions = photo.regions.resize(own, Image.Resampling.NEAREST).transform(*back)
    return Labelled(image, joints - 0.5, regions)


def _background(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Overlapping shapes of all sizes, which have natural images' statistics, over a gradient."""

    def colour() -> tuple[int, ...]:
        return tuple(np.clip(rng.uniform(0, 255) + rng.normal(0, 35, 3), 0, 255).astype(int))

    canvas = Image.new("RGB", (2, 2), colour())
    canvas.putpixel(rng.integers(2, size=2).tolist(), colour())
    canvas = canvas.resize(size, Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(canvas)
    for number in range(rng.choice([0, 4, 20, 100])):
        middle, reach = rng.uniform(0, size), rng.uniform(0.1, 1, 2) * size[1] / (2 + number) ** 0.7
        shape = pen.ellipse if rng.random() < 0.5 else pen.rectangle
        shape([*(middle - reach), *(middle + reach)], colour())
    canvas = canvas.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))
    grain = rng.normal(0, rng.choice([0, 4, 16]), (size[1], size[0], 1))
    return Image.fromarray(np.clip(np.asarray(canvas) + grain, 0, 255).astype(np.uint8))


def _retouched(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    if rng.random() < 0.08:
        image = ImageOps.grayscale(image).convert("RGB")
    return ImageEnhance.Brightness(image).enhance(min(1, rng.uniform(0.65, 1.5)))
