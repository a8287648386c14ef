"""Refuses labels that lie on the people well enough to pass, but are wrong."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from pipeline.config.data import Data
from pipeline.data.images import is_stored_sideways, opened, read_image_bytes
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.frames import Frame, Witness
from pipeline.data.reading.keypoints import in_another_order, upside_down
from pipeline.data.reading.labels import with_test_apart
from pipeline.data.reading.maps import blur
from pipeline.data.reading.sampling import PHOTOS, shuffled, some_maps
from pipeline.data.reading.schemes import TWINS, detect_scheme
from pipeline.errors import UserError

# Parsers' own maps have a blur under 0.1, and those resized smoothly over 0.3.
_BLURRED = 0.25


def refuse_blurred(photos: Sequence[Photo], settings: Data) -> None:
    whole = islice(some_maps(photos, settings, reduced=False), 12)
    blurred = {photo.parsing: blur(found.labels) > _BLURRED for photo, found in whole}
    if _most(list(blurred.values())):
        raise UserError(
            f"Parsing maps such as {max(blurred, key=blurred.__getitem__)} were resized smoothly, "
            "which puts false labels along each edge. Give the parser's own output, at any size."
        )


def refuse_two_schemes(photos: Sequence[Photo], settings: Data) -> None:
    parts, schemes = with_test_apart("maps", [p for p in photos if p.parsing]), []
    for _, own in parts if len(parts) > 1 else ():
        with suppress(UserError):
            sample = [found.labels for _, found in islice(some_maps(own, settings), PHOTOS)]
            schemes += [detect_scheme(sample, "", "")] if sample else []
    if len({TWINS.get(scheme, scheme) for scheme in schemes}) > 1:
        raise UserError(
            f"The parsing maps seem to be in the label scheme {schemes[0]} for training, but in "
            f"{schemes[1]} for the test. Convert one of them, or name the scheme of both in "
            "data.labels."
        )


def refuse_another_order(witnesses: Sequence[Witness], source: str) -> None:
    if _most([in_another_order(w.pose.joints) for w in witnesses]):
        raise UserError(
            f"The joints in {source} are not in OpenPose's order: their eyes and ears, which come "
            "last, lie far apart. Reorder them, or give COCO's 17 as COCO's JSON."
        )


def refuse_turned(frame: Frame, witnesses: Sequence[Witness], source: str, settings: Data) -> None:
    turned = [upside_down(frame.onto(w.pose, w.photo)) for w in witnesses]
    if settings.keypoint_frame == "auto" and _most(turned):
        raise UserError(
            f"The skeletons in {source} are upside down. Count y from the upright photo's top. If "
            "the people are too, set data.keypoint_frame to photo."
        )


def refuse_sideways(photos: Sequence[Photo], source: str, settings: Data) -> None:
    """A quarter turn looks like swapped axes, but swapping them would mirror each skeleton."""
    sideways = []
    for photo in shuffled(photos)[:PHOTOS]:
        path = f"{settings.path}/{photo.path}"
        with suppress(UserError), opened(read_image_bytes(path), path) as image:
            sideways.append(is_stored_sideways(image))
    if _most(sideways):
        raise UserError(
            f"The joints in {source} seem to have been found before the photos' EXIF rotation. "
            "Find them in the upright photos. If x and y are merely swapped, set "
            "data.keypoint_axes to swapped."
        )


def _most(verdicts: Sequence[bool | None]) -> bool:
    """Of those that are not None."""
    return verdicts.count(True) > verdicts.count(False) + 2
