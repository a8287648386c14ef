"""The `pose` and `parsing` stages: store the data set's own labels under the photos' keys."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.config.data import Data
from pipeline.config.layout import DATA, Places
from pipeline.data.geometry import shrink
from pipeline.data.images import encode_png
from pipeline.data.parsing import LIP, decode_labels
from pipeline.data.reading.deepfashion import (
    PARSING_FOLDER,
    Photo,
    find_parsing,
    listing,
    read_joints,
)
from pipeline.data.reading.keypoints import no_joints
from pipeline.data.shards import PARSING, POSE, SPLITS, Sample, Spread, read_pairs, write_layer
from pipeline.data.stored import StoredPhotos, jobs_beside, photos_hash
from pipeline.errors import UserError


def write_poses(settings: Data, places: Places, spread: Spread = map) -> None:
    settings, data = settings.found_in(places), places.input(DATA)
    joints = _find_labels(settings, data, read_joints, "row in the keypoint table")
    jobs = jobs_beside(data, lambda photos, key: joints.get(_photo(photos, key), no_joints()))
    folder = places.output(f"{DATA}/{POSE}")
    write_layer(
        folder, jobs, _pose_sample, spread, {"scheme": "openpose18", "photos": photos_hash(data)}
    )


def write_parsing(settings: Data, places: Places, spread: Spread = map) -> None:
    settings, data = settings.found_in(places), places.input(DATA)
    maps = _find_labels(settings, data, find_parsing, f"PNG in {PARSING_FOLDER}/")
    jobs = jobs_beside(
        data, lambda photos, key: (maps.get(_photo(photos, key)), photos.original_size(key))
    )
    make = partial(_parsing_sample, settings.shorter_side)
    write_layer(
        places.output(f"{DATA}/{PARSING}"),
        jobs,
        make,
        spread,
        {"scheme": LIP, "photos": photos_hash(data)},
    )


def _find_labels[Label](
    settings: Data,
    data: str,
    find: Callable[[str, Collection[Photo]], Mapping[Photo, Label]],
    what: str,
) -> Mapping[Photo, Label]:
    """Every photo of a pair needs its label. Any other may go without."""
    stored, paired = [], set()
    for split in SPLITS:
        photos = StoredPhotos(data, split)
        own = [_photo(photos, key) for key in range(len(photos))]
        stored += own
        paired |= {own[key] for key in np.unique(read_pairs(data, split))}
    labels = find(settings.path, stored)
    if absent := sorted(paired - labels.keys()):
        raise UserError(
            f"In {settings.path}, these photos are in a pair but have no {what}:{listing(absent)}"
        )
    return labels


def _photo(photos: StoredPhotos, key: int) -> Photo:
    return Photo(photos.table["folder"][key].as_py(), photos.name(key))


def _pose_sample(split: str, joints: np.ndarray) -> Sample:
    points = np.where(np.isnan(joints), None, joints).tolist()  # type: ignore[call-overload]
    return Sample({"pose.json": json.dumps(points).encode()})


def _parsing_sample(
    shorter_side: int, split: str, item: tuple[str | None, tuple[int, int]]
) -> Sample:
    location, photo = item
    if location is None:
        labels = Image.new("L", photo)
    else:
        labels = decode_labels(files.read_bytes(location), location, photo)
    if split != "test":
        labels = shrink(labels.size, shorter_side).labels(labels)
    return Sample({"parsing.png": encode_png(labels, compress_level=3)})
