"""Finds the pose that a command-line argument means."""

from pathlib import PurePath

import numpy as np

from pipeline import files
from pipeline.data.images import is_photo_name
from pipeline.data.reading.deepfashion import listing
from pipeline.data.reading.keypoints import read_keypoint_table, read_openpose
from pipeline.data.reading.tables import spelling
from pipeline.errors import UserError


def pose_file(argument: str) -> tuple[str, str | None]:
    """`FILE`, or `FILE#NAME` for one row of a table. Either part may hold a # of its own."""
    if "#" not in argument or ("://" not in argument and files.is_file(argument)):
        return argument, None
    cuts = [(argument[:at], argument[at + 1 :]) for at, c in enumerate(argument) if c == "#"]
    file, row = next((cut for cut in cuts if files.is_file(cut[0])), cuts[-1])
    return file, row.strip() or None


def read_pose(argument: str, source: str, of_source: bool) -> np.ndarray:
    """OpenPose JSON, or a row of PATN's table.

    Without a row's name: the only row, the source's row, or the only row that is not the source's.
    """
    file, row = pose_file(argument)
    if is_photo_name(PurePath(file).name):
        raise UserError(
            f"{file} is a photo, and posewright cannot yet find joints in one. "
            "Give OpenPose's JSON or PATN's keypoint table."
        )
    if file.lower().endswith(".json"):
        if row:
            raise UserError(f"{file} has no rows to choose from. Leave out #{row}.")
        return read_openpose(file)
    table = read_keypoint_table(file)
    if not table:
        raise UserError(f"{file} has no rows below its header.")
    if row is None and len(table) == 1:
        found = list(table)
    elif row is not None or of_source:
        found = [name for name in table if spelling(name) == spelling(row or source)]
    else:
        found = [name for name in table if spelling(name) != spelling(source)]
    if len(found) != 1:
        cause = f"{len(table)} rows" if found else f"no row named {row or source}"
        raise UserError(f"{file} has {cause}. Choose one as {file}#NAME:{listing(table, 5)}")
    return table[found[0]]
