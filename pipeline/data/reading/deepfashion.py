"""Reads a data set laid out as PATN, ADGAN, CASD and SCA-GAN's users keep DeepFashion."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pipeline import files
from pipeline.data.images import is_photo_name
from pipeline.data.reading.keypoints import read_keypoint_table
from pipeline.data.reading.tables import read_table, spelling
from pipeline.errors import UserError

FOLDERS = ("train", "test")
PARSING_FOLDER = "semantic_merge3"
# A flattened DeepFashion name holds the item's number and then its colour's.
_OUTFIT_IN_NAME = re.compile(r"id\d{10}")


@dataclass(frozen=True, order=True)
class Photo:
    folder: str
    name: str

    def __str__(self) -> str:
        return f"{self.folder}/{self.name}"


@dataclass(frozen=True)
class Catalogue:
    """Every photo with its outfit, which is named after its first photo, and every pair."""

    outfits: dict[Photo, str]
    pairs: list[tuple[Photo, Photo]]


def read_catalogue(root: str) -> Catalogue:
    photos: list[Photo] = []
    pairs: list[tuple[Photo, Photo]] = []
    for folder in FOLDERS:
        names = [name for name in files.file_names(f"{root}/{folder}") if is_photo_name(name)]
        if not names:
            raise UserError(f"{root}/{folder} has no photos. See docs/data.md for the layout.")
        photos += [Photo(folder, name) for name in names]
        pairs += _read_pairs(root, folder, names)
    return Catalogue(_outfits(photos, pairs), pairs)


def read_joints(root: str, photos: Collection[Photo]) -> dict[Photo, np.ndarray]:
    """The joints of those photos that have a row, in the photo's own pixels."""
    rows = {
        (folder, spelling(name)): joints
        for folder in FOLDERS
        for name, joints in read_keypoint_table(_table(root, "annotation", folder)).items()
    }
    keys = {photo: (photo.folder, spelling(photo.name)) for photo in photos}
    return {photo: rows[key] for photo, key in keys.items() if key in rows}


def find_parsing(root: str, photos: Collection[Photo]) -> dict[Photo, str]:
    """The parsing files of those photos that have one."""
    folder = f"{root}/{PARSING_FOLDER}"
    found = {spelling(name): f"{folder}/{name}" for name in files.file_names(folder)}
    keys = {photo: spelling(f"{PurePosixPath(photo.name).stem}.png") for photo in photos}
    owners: dict[str, Photo] = {}
    for photo, key in keys.items():
        if key in found and owners.setdefault(key, photo) != photo:
            raise UserError(
                f"{found[key]} could belong to {owners[key]} or to {photo}. Rename one of them."
            )
    return {photo: found[key] for photo, key in keys.items() if key in found}


def listing(items: Iterable[object], most: int = 10) -> str:
    """Lines for the end of a message."""
    lines = [f"\n  {item}" for item in items]
    return "".join(lines[:most]) + (
        f"\n  and {len(lines) - most} more" if len(lines) > most else ""
    )


def _table(root: str, kind: str, folder: str) -> str:
    pattern = re.compile(rf"(fash?ion-)?(resize-)?{kind}-{folder}\.csv", re.IGNORECASE)
    found = [name for name in files.file_names(root) if pattern.fullmatch(name)]
    if not found:
        raise UserError(f"{root} has no fasion-resize-{kind}-{folder}.csv.")
    if len(found) > 1:
        raise UserError(f"{root} has both {' and '.join(found)}. Keep one.")
    return f"{root}/{found[0]}"


def _read_pairs(root: str, folder: str, names: list[str]) -> list[tuple[Photo, Photo]]:
    table = _table(root, "pairs", folder)
    photos = {spelling(name): Photo(folder, name) for name in names}
    if len(photos) < len(names):
        twins = [name for name in names if photos[spelling(name)].name != name]
        raise UserError(f"In {root}/{folder}, names differ only in case:{listing(twins)}")
    pairs: dict[tuple[Photo, Photo], None] = {}
    absent = []
    for place, pair in read_table(table, ("from", "to")):
        source, target = (photos.get(spelling(name)) for name in pair)
        if source and target:
            pairs[source, target] = None  # a repeated row counts once
        absent += [f"{place}: {name}" for name in pair if spelling(name) not in photos]
    if absent:
        raise UserError(f"Pairs name photos that are not in {root}/{folder}:{listing(absent)}")
    if not pairs:
        raise UserError(f"{table} has no pairs.")
    return list(pairs)


def _outfits(photos: list[Photo], pairs: list[tuple[Photo, Photo]]) -> dict[Photo, str]:
    """Photos show one outfit when pairs link them, or when their names hold the same id."""
    groups = DisjointSet(photos)
    first_with_id: dict[str, Photo] = {}
    for photo in photos:
        if found := _OUTFIT_IN_NAME.search(spelling(photo.name)):
            groups.merge(photo, first_with_id.setdefault(found.group(), photo))
    for pair in pairs:
        groups.merge(*pair)
    names = {groups[min(group)]: str(min(group)) for group in groups.subsets()}
    return {photo: names[groups[photo]] for photo in photos}
