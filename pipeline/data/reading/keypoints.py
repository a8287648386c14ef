"""Joints from PATN's table or OpenPose's JSON, as (18, 2) x and y with NaN where missing."""

import re
from typing import Annotated

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from pipeline import files
from pipeline.body import JOINTS
from pipeline.data.reading.tables import read_table, read_text, spelling
from pipeline.errors import UserError

_Coordinate = Annotated[float, Field(allow_inf_nan=False, gt=-1e6, lt=1e6)]
_COORDINATES = TypeAdapter(list[_Coordinate])
# BODY_25 has the mid hip at 8, and feet after the ears.
_FROM_BODY_25 = [*range(8), *range(9, 19)]


class _Person(BaseModel):
    values: list[_Coordinate] = Field(
        validation_alias=AliasChoices("pose_keypoints_2d", "pose_keypoints")
    )


class _OpenPose(BaseModel):
    people: list[_Person]


def no_joints() -> np.ndarray:
    return np.full((JOINTS, 2), np.nan, np.float32)


def read_keypoint_table(location: files.Location) -> dict[str, np.ndarray]:
    """Each photo's joints by its name. In the table, -1 means missing."""
    table: dict[str, np.ndarray] = {}
    first_spelt: dict[str, str] = {}
    for place, (name, x, y) in read_table(location, ("name", "keypoints_x", "keypoints_y")):
        axes = _coordinates(x, f"{place}: keypoints_x"), _coordinates(y, f"{place}: keypoints_y")
        joints = np.array(axes, np.float32).T
        joints[(joints == -1).any(axis=1)] = np.nan
        name = first_spelt.setdefault(spelling(name), name)
        if not np.array_equal(table.setdefault(name, joints), joints, equal_nan=True):
            raise UserError(f"{place}: {name} already has a row with other joints. Keep one.")
    return table


def _coordinates(cell: str, place: str) -> list[float]:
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
        found = f"it holds {error.errors()[0]['input']!r}"
    raise UserError(
        f"{place} must be a list of {JOINTS} pixel positions, such as [42, 80, -1, ...]; {found}."
    )


def parse_openpose(text: str, name: object) -> np.ndarray:
    """The one person in OpenPose's JSON, with 18 or 25 joints."""
    try:
        people = _OpenPose.model_validate_json(text).people
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
        raise UserError(
            f"{name} is not OpenPose JSON ({cause}). It should read "
            '{"people": [{"pose_keypoints_2d": [x, y, confidence, ...]}]}.'
        ) from None
    if len(people) != 1:
        raise UserError(f"{name} holds {len(people)} people. Give a file with one.")
    values = people[0].values
    if len(values) not in (3 * JOINTS, 3 * 25):
        raise UserError(
            f"{name} holds {len(values)} numbers. It needs x, y and a confidence for each of "
            f"{JOINTS} or 25 joints."
        )
    points = np.array(values, np.float32).reshape(-1, 3)
    points = points if len(points) == JOINTS else points[_FROM_BODY_25]
    return np.where(points[:, 2:] > 0, points[:, :2], np.nan)


def read_openpose(location: files.Location) -> np.ndarray:
    return parse_openpose(read_text(location), location)
