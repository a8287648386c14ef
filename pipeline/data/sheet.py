"""A contact sheet: a data set's photos under their skeletons and regions, as they were read."""

from PIL import Image, ImageDraw

from pipeline.body import REGION_COLOURS, REGIONS
from pipeline.config.data import Data
from pipeline.data.drawing import with_regions, with_skeleton
from pipeline.data.geometry import place
from pipeline.data.images import WHITE, decode_reduced, read_image_bytes
from pipeline.data.parsing import merge_regions
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.data_set import DataSet
from pipeline.data.reading.maps import read_labels

COLUMNS, MOST_PHOTOS = 4, 24
HEIGHT, WIDTH, CAPTION, GAP = 256, 176, 20, 8


def contact_sheet(found: DataSet, settings: Data) -> Image.Image:
    """Photos spread evenly over the data set, each once with its skeleton and once with regions."""
    count = min(MOST_PHOTOS, len(found.photos))
    photos = [found.photos[n * len(found.photos) // count] for n in range(count)]
    across, down = 2 * WIDTH + GAP, HEIGHT + CAPTION + GAP
    sheet = Image.new("RGB", (COLUMNS * across, -(-count // COLUMNS) * down + CAPTION + GAP), WHITE)
    draw = ImageDraw.Draw(sheet)
    for index, region in enumerate(REGIONS):
        colour = tuple(REGION_COLOURS[3 * index : 3 * index + 3])
        draw.rectangle((GAP + 130 * index, 6, GAP + 130 * index + 14, 20), colour, "grey")
        draw.text((GAP + 130 * index + 20, 6), region.replace("_", " "), "black", font_size=13)
    for number, photo in enumerate(photos):
        left, top = number % COLUMNS * across, number // COLUMNS * down + CAPTION + GAP
        for side, picture in enumerate(_views(photo, found, settings)):
            sheet.paste(picture, (left + side * WIDTH, top))
        name = photo.path if len(photo.path) <= 52 else f"...{photo.path[-49:]}"
        draw.text((left + 2, top + HEIGHT + 3), name.replace("\n", " "), "black", font_size=11)
    return sheet


def _views(photo: Photo, found: DataSet, settings: Data) -> tuple[Image.Image, Image.Image]:
    content = read_image_bytes(f"{settings.path}/{photo.path}")
    placement = place(photo.size, (HEIGHT, WIDTH), "pad")
    posed = tinted = placement.image(decode_reduced(content, photo.path, HEIGHT)[0])
    if photo.joints is not None:
        posed = with_skeleton(posed, placement.joints(photo.joints))
    if photo.parsing and found.parsing:
        labels = read_labels(settings, photo.parsing, photo.size, found.parsing.fit)
        tinted = with_regions(tinted, merge_regions(placement.labels(labels), found.parsing.scheme))
    return posed, tinted
