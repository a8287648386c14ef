"""Follows one person through a video."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d

from pipeline.annotation.finding import cut, frame_around, look_for_person
from pipeline.annotation.interface import Annotator, Box, Framing
from pipeline.data.geometry import Placement
from pipeline.data.reading.keypoints import no_joints

# How long the frame takes to follow a person, and how far from its middle it lets them go.
_FOLLOW_SECONDS, _OFF_CENTRE = 0.3, 0.12


class _Sight(NamedTuple):
    """In the video's pixels."""

    joints: np.ndarray
    view: np.ndarray  # the frame's upper left and lower right corners
    people: int


def follow(
    frames: Iterable[Image.Image], fps: float, annotator: Annotator, size: tuple[int, int]
) -> tuple[np.ndarray, list[int]]:
    """(frames, 18, 2) joints in a picture of this (width, height), and each frame's head count.

    That picture is like a camera that pans smoothly after the person.
    """
    sights = list(_followed(frames, annotator))
    seen = np.array([sight is not None for sight in sights])
    if not seen.any():
        return no_joints()[None], [0]
    track = np.array([sight.joints if sight else no_joints() for sight in sights])
    views = np.array([sight.view for sight in sights if sight])[seen.cumsum().clip(1) - 1]
    # Continued past both ends, so that the frame does not stop short of a person who walks on.
    spread, reach = _FOLLOW_SECONDS * fps, round(4 * _FOLLOW_SECONDS * fps) + 1
    views = np.pad(views, [(reach, reach), (0, 0), (0, 0)], "reflect", reflect_type="odd")
    views = gaussian_filter1d(views, spread, axis=0)[reach:-reach]
    corners, sizes = views[:, :1], views[:, 1:] - views[:, :1]
    scales = (size / sizes).min(axis=-1, keepdims=True)
    track = (track - corners - sizes / 2) * scales + np.divide(size, 2) - 0.5
    return track, [sight.people if sight else 0 for sight in sights]


def _followed(images: Iterable[Image.Image], annotator: Annotator) -> Iterator[_Sight | None]:
    """A person is looked for where they last were. Only losing them costs a search."""
    frame = None
    for image in images:
        seen = None
        if frame and frame.photo == image.size:
            [seen] = annotator.annotate([frame.image(image)])
        if frame and seen and seen.people:
            joints = frame.in_photo(seen.joints + 0.5)
            frame = _keeping_up(frame, seen.people[0], annotator.framing)
            yield _Sight(joints, _view(frame), len(seen.people))
        elif found := look_for_person(annotator, image):
            frame = found.placement
            yield _Sight(frame.in_photo(found.joints + 0.5), _view(frame), found.people)
        else:
            yield (frame := None)


def _view(frame: Placement) -> np.ndarray:
    return frame.in_photo(np.array([(0, 0), frame.canvas]))


def _keeping_up(frame: Placement, person: Box, framing: Framing) -> Placement:
    """The same frame, unless its person has drifted, shrunk or outgrown it."""
    view = Box(*(_view(frame) / frame.photo).ravel().tolist())
    cut_off = (person.top == 0 < view.top) or (person.bottom == 1 > view.bottom)
    if abs(person.centre[0] - 0.5) < _OFF_CENTRE and person.height >= framing.least and not cut_off:
        return frame
    return cut(frame.photo, frame_around(person.inside(view), frame.photo, framing))
