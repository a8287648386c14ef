"""The person in a photo, framed and labelled: by what came with it, or else by an annotator."""

import logging
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.annotation.finding import cut, find_person, frame_around
from pipeline.annotation.interface import Annotator, Box, Framing
from pipeline.data.geometry import Placement, place
from pipeline.errors import UserError
from pipeline.inference.inputs import Picture, name_of, open_photo, open_regions, paths_in
from pipeline.inference.poses import Keypoints, is_keypoints, on_photo, pose_file, read_pose

type Label = Literal["pose", "parsing"]

_INSTEAD = {
    "pose": "a keypoint file (--source-pose, --reference-pose or --pose)",
    "parsing": "a parsing map (--source-parsing or --reference-parsing)",
}

log = logging.getLogger("posewright")


@dataclass(frozen=True)
class Trace:
    """What a result remembers of its inputs."""

    notes: tuple[str, ...] = ()  # for the user, such as that a photo shows several people
    files: frozenset[files.Location] = frozenset()  # which it must not overwrite

    def __or__(self, other: Trace) -> Trace:
        return Trace(tuple(dict.fromkeys(self.notes + other.notes)), self.files | other.files)


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The joints of a framed picture, without the picture."""

    joints: np.ndarray
    size: tuple[int, int]
    trace: Trace = Trace()

    def within(self, size: tuple[int, int]) -> np.ndarray:
        """In the pixels of another framed picture."""
        return place(self.size, size[::-1], "pad").joints(self.joints)


@dataclass(frozen=True, eq=False)
class Subject:
    """A person as models see them."""

    name: str
    frame: Placement  # from the photo at its full size to `image`
    image: Image.Image
    joints: np.ndarray | None  # (18, 2) in `image`'s pixels, NaN where missing
    regions: Image.Image | None  # indices into REGIONS; it covers `image`, at any size
    trace: Trace = Trace()

    @property
    def is_cut_out(self) -> bool:
        return self.frame.scaled != self.frame.canvas or self.frame.corner != (0, 0)

    def skeleton(self) -> Skeleton:
        if self.joints is None or np.isnan(self.joints).all():
            raise UserError(f"The annotator is sure of no joint in {self.name}. Try another photo.")
        return Skeleton(self.joints, self.image.size, self.trace)

    def framed(self, joints: np.ndarray) -> np.ndarray:
        """From the photo's pixels to `image`'s, for one pose or for many at once."""
        joints = self.frame.joints(joints)
        if not self.is_cut_out:
            return joints
        # The pose may stand elsewhere in the photo than the person did.
        low, high = (end(joints.reshape(-1, 2), axis=0) for end in (np.nanmin, np.nanmax))
        size = np.array(self.image.size, np.float32)
        if (low >= 0).all() and (high < size).all():
            return joints
        return (joints - (low + high) / 2) / max(1, *((high - low) / (0.9 * size))) + size / 2


type Pose = Subject | Skeleton | Picture | Keypoints


@dataclass(eq=False)
class Finder:
    """Loads its annotator only when a photo first lacks a label."""

    load: Callable[[], Annotator] | None
    _annotator: Annotator | None = None
    _loading: threading.Lock = field(default_factory=threading.Lock)

    def annotator(self, name: str, missing: Collection[Label]) -> Annotator:
        if self.load is None:
            raise UserError(
                f"There is no annotator beside this model to find the {' and '.join(missing)} in "
                f"{name}. Give --annotator, or {' and '.join(_INSTEAD[one] for one in missing)}."
            )
        with self._loading:
            self._annotator = self._annotator or self.load()
        return self._annotator

    def subject(
        self,
        photo: Picture,
        needs: Collection[Label],
        pose: Keypoints | None = None,
        parsing: Picture | None = None,
        labels: str | None = None,
        role: str = "The photo",
    ) -> Subject:
        name = name_of(photo, role)
        image, size = open_photo(photo, name)
        trace, joints = Trace(files=paths_in(photo, parsing)), None
        if pose is not None:
            joints, of_pose = _given_joints(pose, name, size, of_photo=True)
            trace |= of_pose
        regions = None if parsing is None else open_regions(parsing, size, labels)
        given = {"pose": joints, "parsing": regions}
        if missing := [label for label in needs if given[label] is None]:
            seen = find_person(self.annotator(name, missing), image, name)
            frame, crowd = replace(seen.placement, photo=size), _largest_of(seen.people, name)
            found = Subject(name, frame, seen.image, seen.joints, seen.regions, crowd)
        else:
            placement = cut(image.size, _frame_of(size, joints, regions))
            found = Subject(
                name, replace(placement, photo=size), placement.image(image), None, None
            )
        return replace(
            found,
            joints=found.joints if joints is None else found.frame.joints(joints),
            regions=found.regions if regions is None else found.frame.labels(regions),
            trace=trace | found.trace,
        )

    def completed(self, subject: Subject, needs: Collection[Label]) -> Subject:
        """With any label that another use did not need."""
        own = {"pose": subject.joints, "parsing": subject.regions}
        if not (missing := [label for label in needs if own[label] is None]):
            return subject
        [seen] = self.annotator(subject.name, missing).annotate([subject.image])
        joints = seen.joints if subject.joints is None else subject.joints
        return replace(subject, joints=joints, regions=subject.regions or seen.regions)

    def posed(self, pose: Pose) -> Skeleton | Keypoints:
        """A photo becomes the joints of the person in it."""
        if isinstance(pose, Subject):
            return self.completed(pose, ["pose"]).skeleton()
        if isinstance(pose, Skeleton | np.ndarray) or is_keypoints(pose):
            return pose
        return self.subject(pose, ["pose"], role="The pose's photo").skeleton()


def joints_for(subject: Subject, pose: Skeleton | Keypoints) -> tuple[np.ndarray, Trace]:
    """A new pose for the subject, in its `image`'s pixels."""
    if isinstance(pose, Skeleton):
        return pose.within(subject.image.size), pose.trace
    joints, trace = _given_joints(pose, subject.name, subject.frame.photo, of_photo=False)
    return subject.framed(joints), trace


def noted(note: str) -> Trace:
    log.warning(note)
    return Trace((note,))


def _largest_of(people: int, name: str) -> Trace:
    return noted(f"{name} shows {people} people. The largest is taken.") if people > 1 else Trace()


def _given_joints(
    given: Keypoints, photo: str, size: tuple[int, int], of_photo: bool
) -> tuple[np.ndarray, Trace]:
    pose = read_pose(given, photo, of_photo)
    file = pose_file(str(given))[0] if isinstance(given, str | Path) else None
    return on_photo(pose, size), _largest_of(pose.people, pose.place) | Trace(files=paths_in(file))


def _frame_of(size: tuple[int, int], joints: np.ndarray | None, regions: Image.Image | None) -> Box:
    """A labelled photo is taken whole, as in training, unless it is a landscape."""
    if size[0] > 1.15 * size[1]:
        if regions and regions.getbbox():
            return frame_around(Box.around(np.asarray(regions) > 0), size, Framing())
        if joints is not None:
            low, high = (end(joints, axis=0) / size for end in (np.nanmin, np.nanmax))
            # Hair, hands and feet reach beyond the joints.
            margin = 0.08 * max(high[1] - low[1], 0.1) * np.array([size[1] / size[0], 1])
            person = Box(*np.r_[low - margin, high + margin].clip(0, 1).tolist())
            return frame_around(person, size, Framing())
    return Box(0, 0, 1, 1)
