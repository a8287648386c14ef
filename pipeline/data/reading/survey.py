"""Decodes every photo and parsing map once, to find the faulty ones and to hash the rest."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.config.data import Data
from pipeline.data.images import opened, read_image_bytes, upright_rgb
from pipeline.data.parsing import region_of_label
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.conventions import Parsing
from pipeline.data.reading.frames import Frame
from pipeline.data.reading.maps import check_labels, read_labels
from pipeline.data.reading.problems import Findings, Kind, Problem
from pipeline.data.shards import Spread
from pipeline.errors import UserError

PHOTOS_A_JOB = 200


class _Seen(NamedTuple):
    size: tuple[int, int] = (0, 0)
    pixels: bytes = b""
    regions: bytes = b""
    problem: Problem | None = None


def survey(
    photos: Sequence[Photo],
    frames: Mapping[Photo, Frame],
    parsing: Parsing | None,
    settings: Data,
    findings: Findings,
    spread: Spread,
) -> None:
    """Fills in each photo's size, joints and hashes."""
    files = [(photo.path, photo.parsing if parsing else None) for photo in photos]
    work = partial(_look_at_all, settings, parsing or Parsing())
    parts = spread(work, list(batched(files, PHOTOS_A_JOB, strict=False)))
    for photo, seen in zip(photos, (seen for part in parts for seen in part), strict=True):
        photo.size, photo.pixels = seen.size, seen.pixels
        if seen.problem:
            findings.problems.append(seen.problem)
            photo.usable, photo.parsing = False, None
        if photo.pose and photo.pixels:
            _place_joints(photo, frames.get(photo), findings)
        # Hundredths of a pixel, as whole numbers: NaN and zero each have several spellings.
        joints = [] if photo.joints is None else np.nan_to_num(photo.joints * 100, nan=-1e9)
        rounded = np.round(joints).astype("<i8").tobytes()
        photo.digest = hashlib.sha256(seen.pixels + seen.regions + rounded).digest()


def _place_joints(photo: Photo, frame: Frame | None, findings: Findings) -> None:
    assert photo.pose
    place, joints = photo.pose.place, (frame or Frame()).onto(photo.pose, photo.size)
    outside = ((joints < -1) | (joints > photo.size)).any(axis=1).sum()
    if photo.pose.fault:
        photo.usable = False
    elif not photo.pose.people:
        photo.usable = False
        findings.add("no joints", f"{place} has no joints for {photo.path}.")
    elif frame and outside > (~np.isnan(joints[:, 0])).sum() / 2:
        photo.usable = False
        size = "×".join(map(str, photo.size))
        findings.add("joints off the photo", f"{place}: most lie outside {photo.path} ({size}).")
    else:
        photo.joints = joints


def _look_at_all(
    settings: Data, parsing: Parsing, files: Sequence[tuple[str, str | None]]
) -> list[_Seen]:
    table = region_of_label(parsing.scheme)
    return [_look(settings, parsing, table, *own) for own in files]


def _look(
    settings: Data, parsing: Parsing, table: list[int], path: str, map_path: str | None
) -> _Seen:
    seen = _Seen()
    kind: Kind = "unreadable photo"
    try:
        with opened(read_image_bytes(f"{settings.path}/{path}"), path) as image:
            if image.mode in ("P", "L") and image.getcolors(20):
                raise UserError(
                    f"{path} has so few colours that it seems to be a parsing map. If so, name "
                    "its folder in data.parsing."
                )
            photo = upright_rgb(image)
        seen = _Seen(photo.size, _hash(photo))
        if not map_path:
            return seen
        kind = "unreadable parsing"
        labels = read_labels(settings, map_path, photo.size, parsing.fit)
        kind = "unknown label"
        check_labels(labels, parsing.scheme, map_path)
        kind, regions = "unreadable parsing", labels.point(table)
        if not regions.getbbox():
            raise UserError(f"{map_path} is all background.")
        return seen._replace(regions=_hash(regions))
    except UserError as error:
        return seen._replace(problem=Problem(kind, str(error)))


def _hash(image: Image.Image) -> bytes:
    digest = hashlib.sha256(repr(image.size).encode())
    digest.update(image.tobytes())
    return digest.digest()
