"""The `pose` and `parsing` stages: store the data set's own labels under the photos' keys.

An annotator, if there is one, labels the photos of a pair that came without.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
from PIL import Image

from pipeline.config.data import ANNOTATOR_HINT, Data
from pipeline.config.layout import DATA, Places
from pipeline.data.geometry import Placement, shrink
from pipeline.data.images import encode_png
from pipeline.data.parsing import Scheme, merge_regions
from pipeline.data.reading.keypoints import no_joints
from pipeline.data.reading.maps import check_labels, read_labels
from pipeline.data.reading.problems import counted, listing
from pipeline.data.shards import (
    PARSING,
    PHOTOS,
    POSE,
    SPLITS,
    Sample,
    Spread,
    read_pairs,
    read_table,
    write_layer,
)
from pipeline.data.stored import StoredPhotos, jobs_beside, photos_hash
from pipeline.errors import UserError

# Upright RGB photos in. For each, (18, 2) joints in its pixels, or indices into REGIONS.
type Annotate = Callable[[Sequence[Image.Image]], Sequence[np.ndarray]]
PHOTOS_A_CALL = 32


class SuppliedLabels:
    """The labels that came with a split's photos, by key. None is an annotator's."""

    def __init__(self, settings: Data, places: Places, split: str) -> None:
        self.settings, data = settings.found_in(places), places.input(DATA)
        self.photos = StoredPhotos(data, split)
        self.scheme: Scheme = self.photos.manifest["parsing"]["scheme"]
        table = read_table(f"{data}/{PHOTOS}/{split}/labels.parquet")
        self._joints = table["joints"].combine_chunks().flatten().to_numpy().reshape(-1, 18, 2)
        self._maps = table["parsing"]
        self.has_joints = ~np.isnan(self._joints).all(axis=(1, 2))
        self.has_regions = self._maps.is_valid().to_numpy()
        self.paired = np.isin(np.arange(len(table)), read_pairs(data, split))

    def joints(self, key: int) -> np.ndarray | None:
        """In the pixels of the original, whose size is `photos.original_size(key)`."""
        return self._joints[key].copy() if self.has_joints[key] else None

    def labels(self, key: int) -> Image.Image | None:
        """The parser's own, in the photo's proportions and at any size."""
        if not self.has_regions[key]:
            return None
        path, fit = self._maps[key].as_py(), self.photos.manifest["parsing"]["fit"]
        labels = read_labels(self.settings, path, self.photos.original_size(key), fit)
        check_labels(labels, self.scheme, path)
        return labels

    def regions(self, key: int) -> Image.Image | None:
        """The labels as indices into REGIONS."""
        labels = self.labels(key)
        return labels and Image.fromarray(merge_regions(labels, self.scheme))


def write_poses(
    settings: Data, places: Places, spread: Spread = map, annotate: Annotate | None = None
) -> None:
    supplied = {split: SuppliedLabels(settings, places, split) for split in SPLITS}
    gaps = {split: own.paired & ~own.has_joints for split, own in supplied.items()}
    found = _fill(supplied, gaps, "joints", annotate, _joints_in_original, spread)
    if empty := [place for place, joints in found.items() if np.isnan(joints).all()]:
        # The pairs are stored by now, and a blank skeleton would be trained on as if it were one.
        paths = listing((supplied[split].photos.path(key) for split, key in empty), len(empty))
        raise UserError(
            f"The annotator finds no person in {counted(len(empty), 'paired photo')}:{paths}\n"
            f"Move them out of {supplied['train'].settings.path}, which drops their pairs, or give "
            "each a keypoint file there. Then run `dvc repro` again."
        )

    def item(photos: StoredPhotos, key: int) -> np.ndarray:
        joints = found.get((photos.split, key), supplied[photos.split].joints(key))
        return no_joints() if joints is None else joints

    data = places.input(DATA)
    description = {"scheme": "openpose18", "photos": photos_hash(data), "annotated": len(found)}
    # Too little work to send anywhere.
    write_layer(
        places.output(f"{DATA}/{POSE}"), jobs_beside(data, item), _pose_sample, map, description
    )


def write_parsing(
    settings: Data, places: Places, spread: Spread = map, annotate: Annotate | None = None
) -> None:
    supplied = {split: SuppliedLabels(settings, places, split) for split in SPLITS}
    gaps = {split: own.paired & ~own.has_regions for split, own in supplied.items()}
    found = _fill(supplied, gaps, "parsing map", annotate, _encoded_regions, spread)
    data = places.input(DATA)
    jobs = jobs_beside(data, lambda photos, key: (key, found.get((photos.split, key))))
    # A layer has one scheme, and an annotator knows only the regions.
    scheme = "regions" if found else supplied["train"].scheme
    description = {"scheme": scheme, "photos": photos_hash(data), "annotated": len(found)}
    make = partial(_parsing_sample, supplied, bool(found))
    write_layer(places.output(f"{DATA}/{PARSING}"), jobs, make, spread, description)


def _fill[Label](
    supplied: dict[str, SuppliedLabels],
    gaps: dict[str, np.ndarray],
    what: str,
    annotate: Annotate | None,
    keep: Callable[[np.ndarray, Placement], Label],
    spread: Spread,
) -> dict[tuple[str, int], Label]:
    """An annotator's labels by split and key, each in the form that `keep` gives it."""
    wanted = [(split, key) for split in SPLITS for key in np.flatnonzero(gaps[split]).tolist()]
    if not wanted:
        return {}
    if not annotate:
        root = supplied["train"].settings.path
        raise UserError(f"{len(wanted)} photos in {root} have no {what}. {ANNOTATOR_HINT}")
    print(f"Annotating {len(wanted)} photos that have no {what}.")
    photos = {split: own.photos for split, own in supplied.items()}
    work = partial(_annotated, photos, annotate, keep)
    made = spread(work, list(batched(wanted, PHOTOS_A_CALL, strict=False)))
    return dict(zip(wanted, (label for labels in made for label in labels), strict=True))


def _annotated(
    photos: dict[str, StoredPhotos],
    annotate: Annotate,
    keep: Callable[[np.ndarray, Placement], Any],
    wanted: Sequence[tuple[str, int]],
) -> list[Any]:
    images = [photos[split].reduced(key) for split, key in wanted]
    originals = [photos[split].original_size(key) for split, key in wanted]
    return [
        keep(label, Placement(image.size, size, (0, 0), size))
        for label, image, size in zip(annotate(images), images, originals, strict=True)
    ]


def _joints_in_original(joints: np.ndarray, to_original: Placement) -> np.ndarray:
    return to_original.joints(joints)


def _encoded_regions(regions: np.ndarray, _: Placement) -> bytes:
    return encode_png(Image.fromarray(np.asarray(regions, np.uint8)), compress_level=3)


def _pose_sample(split: str, joints: np.ndarray) -> Sample:
    points = np.where(np.isnan(joints), None, joints).tolist()  # type: ignore[call-overload]
    return Sample({"pose.json": json.dumps(points).encode()})


def _parsing_sample(
    supplied: dict[str, SuppliedLabels], merged: bool, split: str, item: tuple[int, bytes | None]
) -> Sample:
    own, (key, annotated) = supplied[split], item
    if annotated:
        return Sample({"parsing.png": annotated})
    labels = (own.regions if merged else own.labels)(key)
    labels = labels or Image.new("L", own.photos.original_size(key))
    if split != "test":
        labels = shrink(labels.size, own.settings.shorter_side).labels(labels)
    return Sample({"parsing.png": encode_png(labels, compress_level=3)})
