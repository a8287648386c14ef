"""The `shard` stage: stores each photo once, with the pairs and the labels that came with them."""

import json
import posixpath
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.data import Data
from pipeline.config.layout import DATA, Places
from pipeline.data.geometry import shrink
from pipeline.data.images import decode_reduced, encode_png, read_image_bytes
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.data_set import read_data_set
from pipeline.data.reading.keypoints import no_joints
from pipeline.data.reading.names import photo_split
from pipeline.data.reading.splits import in_order
from pipeline.data.shards import PHOTOS, SPLITS, Sample, ShardJob, Spread, write_layer, write_table
from pipeline.errors import UserError


def write_photos(
    settings: Data, places: Places, spread: Spread = map, annotated: bool = False
) -> None:
    """If the photos will be `annotated`, a pair that lacks labels is kept."""
    settings, folder = settings.found_in(places), places.output(f"{DATA}/{PHOTOS}")
    found = read_data_set(settings, annotated, spread)
    print(found.summary())
    if causes := found.findings.of("unusable") or found.findings.of("cannot train"):
        raise UserError("\n".join(causes))
    assert found.parsing
    jobs = []
    for split in SPLITS:
        shards = _fill_shards([photo for photo in found.photos if photo.split == split], settings)
        keys = dict(zip((photo for shard in shards for photo in shard), count()))
        jobs += [
            ShardJob(split, number, {keys[photo]: _columns(photo) for photo in shard})
            for number, shard in enumerate(shards)
        ]
        pairs = np.array([(keys[a], keys[b]) for a, b in found.pairs if a in keys], np.int64)
        sides = pa.table(list(pairs.reshape(-1, 2).T), ["source", "target"])
        write_table(f"{folder}/{split}/pairs.parquet", sides)
        write_table(f"{folder}/{split}/labels.parquet", _labels(list(keys)))
    description = {
        "counts": found.counts(),
        "fingerprint": found.fingerprint(),
        "parsing": asdict(found.parsing),
        "settings": settings.model_dump(mode="json", exclude={"path"}),
    }
    write_layer(folder, jobs, partial(_photo_sample, settings), spread, description)


def _fill_shards(photos: list[Photo], settings: Data) -> list[list[Photo]]:
    """Each is a random sample of whole outfits."""
    outfits = defaultdict(list)
    for photo in photos:
        outfits[photo.outfit].append(photo)
    shards: list[list[Photo]] = []
    for outfit in in_order(outfits, settings.seed):
        if not shards or len(shards[-1]) >= settings.photos_per_shard:
            shards.append([])
        shards[-1] += outfits[outfit]
    return shards


def _columns(photo: Photo) -> dict[str, Any]:
    # The size is the original's. Joints are in those pixels, and every placement starts from them.
    width, height = photo.size
    first, _, rest = photo.path.partition("/")
    folder, name = (first, rest) if rest and photo_split(f"{first}/") else ("", photo.path)
    return {
        "folder": folder,
        "name": name,
        "outfit": photo.outfit,
        "width": width,
        "height": height,
    }


def _labels(photos: list[Photo]) -> pa.Table:
    joints = [(no_joints() if p.joints is None else p.joints).ravel() for p in photos]
    maps = pa.array([photo.parsing for photo in photos], pa.string())
    return pa.table({"joints": pa.array(joints, pa.list_(pa.float32())), "parsing": maps})


def _photo_sample(settings: Data, split: str, columns: dict[str, Any]) -> Sample:
    """The file's own bytes, or a lossless reduction of a photo too large to decode every step.

    Test photos are read once, and scored against, so they stay as they are.
    """
    location = posixpath.join(settings.path, columns["folder"], columns["name"])
    content, extension = read_image_bytes(location), location.rpartition(".")[2].lower()
    reduced = shrink((columns["width"], columns["height"]), settings.shorter_side)
    if split != "test" and reduced.scaled != reduced.photo:
        image, _ = decode_reduced(content, location, 2 * settings.shorter_side)
        content, extension = encode_png(reduced.image(image), compress_level=1), "png"
    return Sample({extension: content, "json": json.dumps(columns).encode()}, columns)
