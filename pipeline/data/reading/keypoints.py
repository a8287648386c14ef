"""Joints from PATN's table, OpenPose's or COCO's JSON, or NTED's text files.

All give OpenPose's 18 joints, as (18, 2) x and y with NaN where missing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, PositiveInt, TypeAdapter, ValidationError

from pipeline import files
from pipeline.body import JOINTS
from pipeline.data.reading.tables import Table, find_table, read_text, split_lines
from pipeline.errors import UserError

COLUMNS = ("name", "keypoints_x", "keypoints_y")
_Coordinate = Annotated[float, Field(allow_inf_nan=False, gt=-1e6, lt=1e6)]
_COORDINATES = TypeAdapter(list[_Coordinate])
# By their number, where other skeletons keep OpenPose's 18 joints. BODY_25 has the mid hip at 8
# and feet after the ears. COCO has no neck.
_ORDERS = {
    17: [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3],
    18: list(range(18)),
    25: [*range(8), *range(9, 19)],
}
_HEAD, _HIPS = [0, 14, 15, 16, 17], [8, 11]


@dataclass(frozen=True, slots=True)
class Pose:
    joints: np.ndarray  # of the largest person
    people: int
    place: str  # its file, and its line if there are several
    photo: str = ""  # in a file that names photos
    frame: tuple[int, int] | None = None  # the photo's (width, height), if the file gives it
    fault: str = ""  # for a table's row that cannot be read


class _Person(BaseModel):
    values: list[_Coordinate] = Field(
        validation_alias=AliasChoices("pose_keypoints_2d", "pose_keypoints")
    )


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: Annotated[PositiveInt, Field(lt=10**6)]
    height: Annotated[PositiveInt, Field(lt=10**6)]


class _Annotation(BaseModel):
    image_id: int | str
    keypoints: list[_Coordinate] = []


class _Json(BaseModel):
    people: list[_Person] | None = None
    images: list[_Image] = []
    annotations: list[_Annotation] = []


def no_joints() -> np.ndarray:
    return np.full((JOINTS, 2), np.nan, np.float32)


def read_poses(location: files.Location) -> list[Pose]:
    """One for each photo that a file describes. A row that cannot be read is an error."""
    return parse_poses(read_text(location), location)


def parse_poses(text: str, name: object) -> list[Pose]:
    if text.lstrip()[:1] in ("{", "["):
        return _from_json(text, str(name))
    lines = split_lines(text, name)
    if not (table := find_table(lines, name, COLUMNS)):
        return [_from_points(lines, str(name))]
    poses = list(table_poses(table))
    if fault := next((pose.fault for pose in poses if pose.fault), None):
        raise UserError(fault)
    return poses


def table_poses(table: Table) -> Iterator[Pose]:
    for place, (photo, x, y) in table.rows(COLUMNS):
        try:
            axes = _axis(x, f"{place}: keypoints_x"), _axis(y, f"{place}: keypoints_y")
        except UserError as error:
            yield Pose(no_joints(), 0, place, photo, fault=str(error))
        else:
            yield _largest([_marked(np.array(axes, np.float32).T)], place, photo)


def _axis(cell: str, place: str) -> list[float]:
    """A spreadsheet that saves PATN's table puts its own separator inside the lists."""
    items = re.findall(r"[^,;\s]+", cell.removeprefix("[").removesuffix("]"))
    try:
        values = _COORDINATES.validate_python(items)
        if cell.startswith("[") and not cell.endswith("]"):  # cut off, perhaps within a number
            found = "it has no closing bracket"
        elif len(values) != JOINTS:
            found = f"it has {len(values)}"
        else:
            return values
    except ValidationError as error:
        found = f"it holds {error.errors()[0]['input'][:40]!r}"
    raise UserError(
        f"{place} must be a list of {JOINTS} pixel positions, such as [42, 80, -1, ...]; {found}."
    )


def _from_points(lines: list[str], name: str) -> Pose:
    rows = [re.findall(r"[^,;\s]+", line) for line in lines if line.strip()]
    try:
        if len(rows) == JOINTS and all(len(row) == 2 for row in rows):
            points = [_COORDINATES.validate_python(row) for row in rows]
            return _largest([_marked(np.array(points, np.float32))], name)
    except ValidationError:
        pass
    raise UserError(
        f"{name} holds no joints. It should be OpenPose's or COCO's JSON, a table with the columns "
        f"name, keypoints_y and keypoints_x, or {JOINTS} lines of x and y."
    )


def _marked(joints: np.ndarray) -> np.ndarray:
    """Tools write a missing joint as -1 or as (0, 0), and a script that rescales moves the -1."""
    joints[(joints == -1).any(axis=1) | (joints <= 0).all(axis=1)] = np.nan
    return joints


def _from_json(text: str, name: str) -> list[Pose]:
    try:
        found = _Json.model_validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise _other_json(name, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if found.people is not None:
        return [_largest([joints_from_triples(one.values, name) for one in found.people], name)]
    people = defaultdict(list)
    for one in found.annotations:
        if one.keypoints:
            people[one.image_id].append(joints_from_triples(one.keypoints, name))
    if not found.images or not people:
        raise _other_json(name, "it has no `people`, nor `images` and `annotations` with keypoints")
    return [
        _largest(people[i.id], f"{name}, image {i.id}", i.file_name, (i.width, i.height))
        for i in found.images
    ]


def _other_json(name: str, cause: str) -> UserError:
    return UserError(
        f"{name} is not OpenPose's or COCO's JSON ({cause.removeprefix(': ')}). It should read "
        '{"people": [{"pose_keypoints_2d": [x, y, confidence, ...]}]}.'
    )


def joints_from_triples(values: list[float], name: str) -> np.ndarray:
    if len(values) / 3 not in _ORDERS:
        raise UserError(
            f"{name} holds {len(values)} numbers for a person. It needs x, y and a confidence for "
            "each of 17, 18 or 25 joints."
        )
    points = np.array(values, np.float32).reshape(-1, 3)
    joints = _marked(np.where(points[:, 2:] > 0, points[:, :2], np.nan))[_ORDERS[len(points)]]
    if len(points) == 17:
        joints[1] = (joints[2] + joints[5]) / 2
    return joints


def _largest(
    people: Sequence[np.ndarray], place: str, photo: str = "", frame: tuple[int, int] | None = None
) -> Pose:
    seen = [joints for joints in people if not np.isnan(joints).all()]
    joints = max(seen, key=_extent) if len(seen) > 1 else seen[0] if seen else no_joints()
    return Pose(joints, len(seen), place, photo, frame)


def _extent(joints: np.ndarray) -> float:
    return float(np.hypot(*(np.fmax.reduce(joints) - np.fmin.reduce(joints))))


def in_another_order(joints: np.ndarray) -> bool | None:
    """Whether what should be the head spans most of the body. None without a head and hips."""
    head = _extent(joints[_HEAD])
    return None if np.isnan(head + _extent(joints[_HIPS])) else head > 0.6 * _extent(joints)


def upside_down(joints: np.ndarray) -> bool | None:
    drop = np.fmax.reduce(joints[_HIPS, 1]) - joints[1, 1]
    return None if np.isnan(drop) else bool(drop < 0)
