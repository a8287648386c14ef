"""From any photo to its largest person, framed as in training and annotated."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from pipeline.annotation.interface import Annotation, Annotator, Box, Framing
from pipeline.data.geometry import Placement
from pipeline.errors import UserError

# A framed picture is reduced to this many pixels in height, and never enlarged.
MOST_HEIGHT = 1024
# How far from the training photos' a photo's proportions, and its person's middle, may lie.
_STRETCH, _OFF_CENTRE = 1.15, 0.17


@dataclass(frozen=True, eq=False)
class Sighting:
    # From the photo to `image`. It moves any joints or labels that came with the photo.
    placement: Placement
    image: Image.Image
    # In `image`'s pixels; NaN where unsure.
    joints: np.ndarray
    # Indices into REGIONS. It covers `image`, but may have another size.
    regions: Image.Image
    # How many the photo shows, this one included.
    people: int


def find_person(annotator: Annotator, photo: Image.Image, name: object = "The photo") -> Sighting:
    if sighting := look_for_person(annotator, photo):
        return sighting
    raise UserError(
        f"{name} shows no person that the annotator can find. Give a photo in which one stands "
        "upright and clear of the background, or crop it closer to them."
    )


def look_for_person(annotator: Annotator, photo: Image.Image) -> Sighting | None:
    """A photo that is already framed keeps its frame, and takes one pass."""
    framing = annotator.framing
    if 1 / _STRETCH <= photo.width / photo.height / framing.aspect <= _STRETCH:
        placement = cut(photo.size, Box(0, 0, 1, 1))
        [seen] = annotator.annotate([image := placement.image(photo)])
        if _is_framed(seen, framing):
            return Sighting(placement, image, seen.joints, seen.regions, 1)
    if not (people := annotator.search(photo)):
        return None
    # By area, an outstretched arm would count double.
    largest = max(people, key=lambda box: box.height)
    placement = cut(photo.size, frame_around(largest, photo.size, framing))
    [seen] = annotator.annotate([image := placement.image(photo)])
    return Sighting(placement, image, seen.joints, seen.regions, len(people))


def _is_framed(seen: Annotation, framing: Framing) -> bool:
    if len(seen.people) != 1:
        return False
    [person] = seen.people
    return person.height >= framing.least and abs(person.centre[0] - 0.5) <= _OFF_CENTRE


def frame_around(person: Box, photo: tuple[int, int], framing: Framing) -> Box:
    """It may overhang the photo's sides. Where the photo cuts the person off, so does the frame."""
    width_a_height = framing.aspect * photo[1] / photo[0]
    height = max(min(1, person.height / framing.usual), person.width / width_a_height)
    x, y = person.centre
    top = min(max(y - height / 2, 0), 1 - height)
    half_width = height * width_a_height / 2
    return Box(x - half_width, top, x + half_width, top + height)


def cut(photo: tuple[int, int], frame: Box, most_height: int = MOST_HEIGHT) -> Placement:
    scale = min(1, most_height / (frame.height * photo[1]))
    width, height = (max(1, round(side * scale)) for side in photo)
    corner = -round(frame.left * width), -round(frame.top * height)
    canvas = max(1, round(frame.width * width)), max(1, round(frame.height * height))
    return Placement(photo, (width, height), corner, canvas)
