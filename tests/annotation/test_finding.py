"""The geometry of finding, with an annotator to whom a person is any red rectangle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from pipeline.annotation.filling import labels_of
from pipeline.annotation.finding import find_person, frame_around
from pipeline.annotation.interface import Annotation, Box, Framing
from pipeline.errors import UserError


class RedFinder:
    framing = Framing(aspect=0.75, usual=0.8, least=0.7)

    def __init__(self):
        self.calls = []

    def masks(self, photo):
        blobs, count = ndimage.label(np.asarray(photo)[..., 1] < 128)
        masks = [blobs == number + 1 for number in range(count)]
        return sorted(masks, key=lambda mask: -Box.around(mask).prominence)

    def search(self, photo):
        self.calls.append("search")
        return [Box.around(mask) for mask in self.masks(photo)]

    def annotate(self, photos):
        self.calls.append("annotate")
        [masks] = map(self.masks, photos)
        if not masks:
            return [Annotation(np.full((18, 2), np.nan), Image.new("L", (3, 4)), [])]
        joints = np.tile(ndimage.center_of_mass(masks[0])[::-1], (18, 1))
        regions = Image.fromarray(5 * masks[0].astype(np.uint8))
        return [Annotation(joints, regions, [Box.around(mask) for mask in masks])]


def photo_of(size, *people):
    photo = Image.new("RGB", size, "white")
    for box in people:
        photo.paste("red", box)
    return photo


def test_a_framed_photo_keeps_its_frame_and_takes_one_pass():
    finder, photo = RedFinder(), photo_of((88, 128), (30, 5, 70, 120))
    assert find_person(finder, photo).image.tobytes() == photo.tobytes()
    assert finder.calls == ["annotate"]


@pytest.mark.parametrize(
    ("size", "person"),
    [
        ((400, 200), (300, 50, 330, 130)),  # landscape
        ((300, 400), (135, 200, 165, 280)),  # far away
        ((75, 100), (0, 10, 30, 90)),  # at one side
    ],
)
def test_any_other_is_framed_as_in_training(size, person):
    found = find_person(RedFinder(), photo_of(size, person))
    assert found.image.size == (75, 100)
    assert found.joints[0] == pytest.approx((37, 49.5), abs=0.51)
    assert np.count_nonzero(found.regions) == 30 * 80


def test_the_tallest_of_several_is_taken_and_all_are_counted():
    people = (10, 40, 110, 110), (200, 20, 230, 180), (330, 90, 350, 140)
    found = find_person(RedFinder(), photo_of((400, 200), *people))
    assert found.people == 3
    assert np.count_nonzero(found.regions) == 30 * 160


def test_nobody_gets_a_message():
    with pytest.raises(UserError, match=r"wall\.jpg shows no person"):
        find_person(RedFinder(), photo_of((75, 100)), "wall.jpg")


def test_a_stages_labels_lie_in_the_photos_own_frame():
    photo = photo_of((1800, 1400), (1100, 100, 1400, 1300))  # large enough to be reduced
    joints, regions = labels_of(RedFinder(), photo)
    assert joints[0] == pytest.approx((1249.5, 699.5), abs=1)
    assert Image.fromarray(regions).getbbox() == pytest.approx((1100, 100, 1400, 1300), abs=2)


SPANS = st.lists(st.integers(0, 100), min_size=2, max_size=2, unique=True).map(sorted)


@given(SPANS, SPANS, st.tuples(st.integers(20, 9000), st.integers(20, 9000)))
def test_a_frame_holds_the_person_and_has_the_proportions_of_training(across, down, size):
    person = Box(*np.ravel([across, down], order="F") / 100)
    frame = frame_around(person, size, RedFinder.framing)
    assert person.share_in(frame) == pytest.approx(1)
    assert frame.width * size[0] / (frame.height * size[1]) == pytest.approx(0.75)
    assert frame.bottom <= 1 + 1e-9  # someone whom the photo cuts off does not float
