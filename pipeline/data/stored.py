"""The stored photos of a split, and the jobs that write another layer beside them."""

import posixpath
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.data.geometry import shrink
from pipeline.data.images import decode_photo, decode_reduced, read_photo
from pipeline.data.shards import PHOTOS, SPLITS, Layer, ShardJob, read_manifest


class StoredPhotos(Layer):
    def __init__(self, data: str, split: str) -> None:
        super().__init__(data, PHOTOS, split)
        self.split = split

    def image(self, key: int) -> Image.Image:
        return decode_photo(self.read(key), self.describe(key))

    def reduced(self, key: int, shorter_side: int = 512) -> Image.Image:
        """For a test photo too, which is stored at full size however large it is."""
        image, _ = decode_reduced(self.read(key), self.describe(key), shorter_side)
        return shrink(image.size, shorter_side).image(image)

    def original(self, key: int, root: str) -> Image.Image:
        """At its own size: from the data set at `root`, if it was stored reduced."""
        image = self.image(key)
        if image.size == self.original_size(key):
            return image
        return read_photo(f"{root}/{self.path(key)}")

    def original_size(self, key: int) -> tuple[int, int]:
        return self.table["width"][key].as_py(), self.table["height"][key].as_py()

    def name(self, key: int) -> str:
        return self.table["name"][key].as_py()

    def path(self, key: int) -> str:
        """From the data set's folder."""
        return posixpath.join(self.table["folder"][key].as_py(), self.name(key))


def photos_hash(data: str) -> str:
    """Stored in every other layer, which means nothing beside other photos."""
    return files.fingerprint(read_manifest(data, PHOTOS)["sha256"])


def jobs_beside(data: str, item: Callable[[StoredPhotos, int], Any]) -> list[ShardJob]:
    """One job for each shard of photos, holding `item(photos, key)` for each of its keys."""
    jobs = []
    for split in SPLITS:
        photos = StoredPhotos(data, split)
        for number in np.unique(photos.shards).tolist():
            keys = np.flatnonzero(photos.shards == number).tolist()
            jobs.append(ShardJob(split, number, {key: item(photos, key) for key in keys}))
    return jobs
