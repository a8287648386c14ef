"""A repeatable sample of a data set's photos and maps."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress

from PIL import Image

from pipeline.config.data import Data
from pipeline.data.geometry import shrink
from pipeline.data.images import decode_reduced, read_image_bytes
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.maps import Map, decode_map
from pipeline.errors import UserError

# Enough maps to hold a skirt, which alone tells two of the schemes apart.
MAPS, PHOTOS = 256, 48


def some_maps(
    photos: Sequence[Photo], settings: Data, reduced: bool = True
) -> Iterator[tuple[Photo, Map]]:
    """Files that cannot be read are passed over here. The survey reports them."""
    for photo in shuffled([photo for photo in photos if photo.parsing])[: 2 * MAPS]:
        with suppress(UserError):
            content = read_image_bytes(f"{settings.path}/{photo.parsing}")
            labels, scheme = decode_map(content, "", settings.colours)
            yield photo, Map(shrink(labels.size, 256).labels(labels) if reduced else labels, scheme)


def glimpse(photo: Photo, settings: Data) -> tuple[Image.Image, tuple[int, int]]:
    return decode_reduced(read_image_bytes(f"{settings.path}/{photo.path}"), "", 64)


def shuffled(photos: Sequence[Photo]) -> list[Photo]:
    return random.Random(0).sample(photos, len(photos))
