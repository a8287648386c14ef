"""A sequence of poses, from a video, a folder or a list, with its jitter smoothed away."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np

from pipeline import files
from pipeline.annotation.finding import look_for_person
from pipeline.annotation.interface import Annotator
from pipeline.data.reading.keypoints import no_joints, read_poses
from pipeline.errors import UserError
from pipeline.inference.following import follow
from pipeline.inference.inputs import files_of, name_of, open_photo, paths_in
from pipeline.inference.poses import is_keypoints, on_photo
from pipeline.inference.subjects import Finder, Pose, Skeleton, Subject, Trace, joints_for, noted
from pipeline.inference.video import MOST_FPS, check_length, opened_video
from pipeline.progress import with_progress

STILLS_FPS = 8
# The smoothing's spread: in frames, and as a share of the picture's height.
_FRAMES, _JITTER = 1.5, 0.025

# (frames, 18, 2) joints in the subject's image, and the number of people in each frame.
type Seen = tuple[np.ndarray, list[int]]


def read_motion(
    poses: files.Location | Sequence[Pose],
    finder: Finder,
    subject: Subject,
    fps: float | None,
    smooth: bool,
) -> tuple[np.ndarray, float, Trace]:
    """(frames, 18, 2) joints in the subject's image, and their rate."""
    if fps is not None and not 0.1 <= fps <= MOST_FPS:
        raise UserError(f"fps must be from 0.1 to {MOST_FPS}, not {fps:g}.")
    name, trace = name_of(poses, "The list of poses"), Trace(files=paths_in(poses))
    if not isinstance(poses, str | Path):
        check_length(len(poses), name)
        found = [joints_for(subject, finder.posed(pose)) for pose in poses]
        track, people = np.array([joints for joints, _ in found]), [1] * len(found)
        trace = reduce(Trace.__or__, (own for _, own in found), trace)
    elif files.is_folder(poses) or is_keypoints(poses):
        stills = files_of(poses)
        check_length(len(stills), name)
        trace |= Trace(files=paths_in(*stills))
        if is_keypoints(stills[0]):
            track, people = _from_keypoints(stills, subject)
        else:
            track, people = _from_photos(stills, finder.annotator(name, ["pose"]), subject)
    elif not files.is_file(poses):
        raise UserError(f"{poses} does not exist.")
    else:
        with opened_video(poses, fps) as (frames, fps, count):
            annotator = finder.annotator(name, ["pose"])
            frames = with_progress(frames, "finding poses", count, "frame")
            track, people = follow(frames, fps, annotator, subject.image.size)

    check_length(len(track), name)
    if np.isnan(track).all():
        raise UserError(f"{name} shows no person.")
    empty = np.isnan(track).all(axis=(1, 2))
    if crowded := sum(count > 1 for count in people):
        trace |= noted(f"{name} shows several people in {crowded} frames. The largest is taken.")
    if empty.any():
        trace |= noted(f"{name} shows nobody in {empty.sum()} frames. They hold the last pose.")
    track = track[~empty][(~empty).cumsum().clip(1) - 1]
    return smoothed(track, subject.image.height) if smooth else track, fps or STILLS_FPS, trace


def smoothed(track: np.ndarray, height: float) -> np.ndarray:
    """A bilateral filter in time: it averages a joint's jitter, and keeps its real jumps."""
    reach = round(2 * _FRAMES)

    def neighbours(joints: np.ndarray, steps: int) -> np.ndarray:
        padded = np.pad(joints, [(reach, reach), (0, 0), (0, 0)], constant_values=np.nan)
        return padded[reach + steps :][: len(joints)]

    def nearness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(first - second, axis=-1, keepdims=True) / (_JITTER * height)
        return np.nan_to_num(np.exp(-(distance**2) / 2))

    # A joint that is lost for one frame would make its limb blink.
    before, after = neighbours(track, -1), neighbours(track, 1)
    track = np.where(np.isnan(track) & (nearness(before, after) > 0.1), (before + after) / 2, track)

    pull, weights = np.zeros_like(track), np.ones_like(track)
    for steps in (*range(-reach, 0), *range(1, reach + 1)):
        other = neighbours(track, steps)
        weight = nearness(other, track) * np.exp(-((steps / _FRAMES) ** 2) / 2)
        pull += weight * np.nan_to_num(other - track)
        weights += weight
    return track + pull / weights


def _from_keypoints(locations: Sequence[str], subject: Subject) -> Seen:
    poses = [pose for location in locations for pose in read_poses(location)]
    size = subject.frame.photo
    track = np.array([on_photo(pose, size) if pose.people else no_joints() for pose in poses])
    people = [pose.people for pose in poses]
    return subject.framed(track) if any(people) else track, people


def _from_photos(locations: Sequence[str], annotator: Annotator, subject: Subject) -> Seen:
    track, people = [], []
    for location in with_progress(locations, "finding poses", len(locations), "photo"):
        seen = look_for_person(annotator, open_photo(location, location)[0])
        skeleton = seen and Skeleton(seen.joints, seen.image.size)
        track.append(skeleton.within(subject.image.size) if skeleton else no_joints())
        people.append(seen.people if seen else 0)
    return np.array(track), people
