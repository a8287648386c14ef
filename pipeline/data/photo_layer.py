"""The `shard` stage: stores each photo once, with the pairs."""

import json
from functools import partial
from itertools import count
from pathlib import PurePosixPath

import pyarrow as pa

from pipeline import files
from pipeline.config.data import Data
from pipeline.config.layout import DATA, Places
from pipeline.data.geometry import shrink
from pipeline.data.images import decode_photo, encode_png
from pipeline.data.reading.deepfashion import Photo, find_parsing, read_catalogue, read_joints
from pipeline.data.reading.keypoints import no_joints
from pipeline.data.shards import PHOTOS, Sample, ShardJob, Spread, write_layer, write_table
from pipeline.data.splits import plan_splits


def write_photos(
    settings: Data, places: Places, spread: Spread = map, annotated: bool = False
) -> None:
    root, folder = settings.found_in(places).path, places.output(f"{DATA}/{PHOTOS}")
    catalogue = read_catalogue(root)
    joints, maps = read_joints(root, catalogue.outfits), find_parsing(root, catalogue.outfits)
    jobs, counts = [], {}
    for split, plan in plan_splits(catalogue, settings).items():
        keys = dict(zip((photo for shard in plan.shards for photo in shard), count()))
        jobs += [
            ShardJob(split, number, {keys[p]: (p, catalogue.outfits[p]) for p in shard})
            for number, shard in enumerate(plan.shards)
        ]
        sides = {
            side: pa.array([keys[pair[index]] for pair in plan.pairs], pa.int64())
            for index, side in enumerate(("source", "target"))
        }
        write_table(f"{folder}/{split}/pairs.parquet", pa.table(sides))
        labels = {
            "joints": pa.array(
                [joints.get(p, no_joints()).ravel() for p in keys], pa.list_(pa.float32())
            ),
            "parsing": pa.array(
                [maps[p][len(root) + 1 :] if p in maps else None for p in keys], pa.string()
            ),
        }
        write_table(f"{folder}/{split}/labels.parquet", pa.table(labels))
        counts[split] = {"photos": len(keys), "pairs": len(plan.pairs), "skipped": 0}
        print(f"{split}: {len(keys)} photos, {len(plan.pairs)} pairs")
    make = partial(_photo_sample, root, settings.shorter_side)
    description = {
        "counts": counts,
        "parsing": {"scheme": "lip", "fit": None},
        "settings": settings.model_dump(mode="json", exclude={"path"}),
    }
    write_layer(folder, jobs, make, spread, description)


def _photo_sample(root: str, shorter_side: int, split: str, item: tuple[Photo, str]) -> Sample:
    """The file's own bytes, or a lossless reduction of a photo too large to decode every step.

    Test photos are read once, and scored against, so they stay as they are.
    """
    photo, outfit = item
    location = f"{root}/{photo}"
    content, extension = files.read_bytes(location), PurePosixPath(photo.name).suffix[1:].lower()
    image = decode_photo(content, location)
    reduced = shrink(image.size, shorter_side)
    if split != "test" and reduced.scaled != image.size:
        content, extension = encode_png(reduced.image(image), compress_level=1), "png"
    columns = {
        "folder": photo.folder,
        "name": photo.name,
        "outfit": outfit,
        # Of the original. Joints are in these pixels, and every placement starts from them.
        "width": image.width,
        "height": image.height,
    }
    return Sample({extension: content, "json": json.dumps(columns).encode()}, columns)
