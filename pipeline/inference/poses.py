"""Joints that a user gives: an array, a keypoint file, or one row of a table."""

from pathlib import Path, PurePath
from typing import TypeGuard

import numpy as np

from pipeline import files
from pipeline.body import JOINTS
from pipeline.data.geometry import place
from pipeline.data.images import is_photo_name
from pipeline.data.reading.keypoints import Pose, parse_poses, read_poses
from pipeline.data.reading.tables import decode_text, spelling
from pipeline.errors import UserError
from pipeline.inference.inputs import KEYPOINT_SUFFIXES, File, Upload

type Keypoints = File | np.ndarray


def is_keypoints(given: object) -> TypeGuard[Keypoints]:
    """Rather than a photo."""
    if isinstance(given, Upload):
        is_json = given.content[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        return is_json or given.name.lower().endswith(KEYPOINT_SUFFIXES)
    if isinstance(given, str | Path):
        return pose_file(str(given))[0].lower().endswith(KEYPOINT_SUFFIXES)
    return isinstance(given, np.ndarray | list)


def pose_file(argument: str) -> tuple[str, str | None]:
    """`FILE`, or `FILE#NAME` for one row of a table. Either part may hold a # of its own."""
    if "#" not in argument or ("://" not in argument and files.is_file(argument)):
        return argument, None
    cuts = [(argument[:at], argument[at + 1 :]) for at, c in enumerate(argument) if c == "#"]
    file, row = next((cut for cut in cuts if files.is_file(cut[0])), cuts[-1])
    return file, row.strip() or None


def read_pose(given: Keypoints, photo: str, of_photo: bool) -> Pose:
    """A table without a row's name gives its only row, the photo's, or the only other one."""
    if isinstance(given, Upload):
        file, row = given.name, None
        poses = parse_poses(decode_text(given.content, file), file)
    elif isinstance(given, str | Path):
        file, row = pose_file(str(given))
        if is_photo_name(PurePath(file).name):
            raise UserError(f"{file} is a photo. Give a keypoint file for its joints, or none.")
        poses = read_poses(file)
    else:
        return _from_array(given)
    if not poses:
        raise UserError(f"{file} has no rows below its header.")
    if row and not poses[0].photo:
        raise UserError(f"{file} has no rows to choose from. Leave out #{row}.")
    if row is None and len(poses) == 1:
        return poses[0]
    name = row or PurePath(photo).name
    named = [_names(pose, name) for pose in poses]
    found = [pose for pose, own in zip(poses, named, strict=True) if own == bool(row or of_photo)]
    if len({pose.joints.tobytes() for pose in found}) != 1:
        cause = f"{len(found)} rows that may be meant" if found else f"no row named {name}"
        raise UserError(f"{file} has {cause}. Choose one, as in {file}#{poses[-1].photo}")
    return found[0]


def _names(pose: Pose, name: str) -> bool:
    return f"/{spelling(pose.photo)}".endswith(f"/{spelling(name)}")


def _from_array(values: np.ndarray) -> Pose:
    joints = np.array(values, np.float32)
    if joints.shape != (JOINTS, 2):
        raise UserError(f"A pose needs x and y for {JOINTS} joints, not the shape {joints.shape}.")
    joints[~np.isfinite(joints).all(axis=1)] = np.nan
    return Pose(joints, 1, "The pose")


def on_photo(pose: Pose, size: tuple[int, int]) -> np.ndarray:
    """The joints in a (width, height) photo's pixels, where most of them must lie."""
    joints = place(pose.frame, size[::-1], "pad").joints(pose.joints) if pose.frame else pose.joints
    present = joints[~np.isnan(joints).any(axis=1)]
    if not len(present):
        raise UserError(f"{pose.place} has no joints.")
    inside = ((present >= -0.5) & (present < size)).all(axis=1)
    if inside.mean() < 0.5 or (len(present) > 1 and np.abs(present).max() <= 1):
        raise UserError(
            f"{pose.place} does not lie on the photo, which is {size[0]} wide and {size[1]} high: "
            f"its joints reach x {present[:, 0].max():g} and y {present[:, 1].max():g}. "
            "Give them in the photo's pixels."
        )
    return joints
