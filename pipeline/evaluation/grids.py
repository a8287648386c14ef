"""Picture grids: a column for each pair, and rows from its source to its target."""

import colorsys
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipeline.batch import Batch, Generated
from pipeline.data.drawing import BONES
from pipeline.data.images import WHITE
from pipeline.models.base import Generator

_TILE_HEIGHT = 128  # at least
_LABEL_WIDTH, _GAP = 84, 2


def pair_rows(
    generator: Generator, batch: Batch, generated: Generated
) -> dict[str, list[Image.Image]]:
    height, width = generator.blueprint.inputs.size
    return {
        "source": generator.shown(generator.picture(batch.source)),
        "pose": [skeleton(joints, (width, height)) for joints in batch.target.joints.cpu().numpy()],
        **generator.by_products(generated),
        "result": generator.shown(generated.image),
        "target": generator.shown(generator.picture(batch.target)),
    }


def skeleton(joints: np.ndarray, size: tuple[int, int]) -> Image.Image:
    # Drawn large and then reduced, since Pillow's lines have hard edges.
    scale = 4 * _TILE_HEIGHT / size[1]
    picture = Image.new("RGB", (round(size[0] * scale), 4 * _TILE_HEIGHT), (30, 32, 40))
    draw, points = ImageDraw.Draw(picture), (joints + 0.5) * scale
    for number, bone in enumerate(BONES):
        ends = points[list(bone)]
        if np.isfinite(ends).all():
            colour = tuple(
                round(255 * c) for c in colorsys.hsv_to_rgb(number / len(BONES), 0.65, 1)
            )
            draw.line(ends.ravel().tolist(), colour, width=10)
    for point in points[np.isfinite(points).all(axis=1)]:
        draw.circle(point.tolist(), 6, WHITE)
    return picture


def grid(rows: Mapping[str, Sequence[Image.Image]]) -> Image.Image:
    first = next(iter(rows.values()))
    height = max(_TILE_HEIGHT, first[0].height)
    width = round(first[0].width * height / first[0].height)
    font = ImageFont.load_default(15)
    margin = max(_LABEL_WIDTH, *(round(font.getlength(label)) + 20 for label in rows))
    size = margin + len(first) * (width + _GAP), len(rows) * (height + _GAP)
    sheet = Image.new("RGB", size, WHITE)
    draw = ImageDraw.Draw(sheet)
    for row, (label, tiles) in enumerate(rows.items()):
        top = row * (height + _GAP)
        draw.text((margin - 10, top + height / 2), label, (70, 70, 80), font, anchor="rm")
        for column, tile in enumerate(tiles):
            resampling = Image.Resampling.NEAREST if tile.mode == "P" else Image.Resampling.LANCZOS
            sheet.paste(
                tile.resize((width, height), resampling),
                (margin + column * (width + _GAP), top),
            )
    return sheet


def spaced(count: int, most: int) -> list[int]:
    """Up to `most` of `count` rows, evenly spread."""
    return np.linspace(0, count, min(count, most), endpoint=False).astype(int).tolist()
