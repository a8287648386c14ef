"""Frames and label schemes: converted where clear, refused where not, and left alone if right."""

import io

import numpy as np
import pytest
from PIL import Image

from pipeline.data.reading.schemes import detect_scheme
from pipeline.errors import UserError


def redrawn(change):
    return lambda shot: np.asarray(change(Image.open(io.BytesIO(shot.photo))))


def square(image):
    return image.resize((256, 256), Image.Resampling.NEAREST)


def busy(shot):
    photo = np.array(Image.open(io.BytesIO(shot.photo)))
    blocks = np.random.default_rng(shot.view).integers(0, 256, (16, 11, 3), np.uint8)
    return np.where(shot.labels[..., None], photo, blocks.repeat(16, 0).repeat(16, 1))


def error(found, shots, size=(176, 256)):
    """The farthest that a joint is from its place, in pixels of the shots."""
    assert found.findings.problems == []
    read = {photo.path.split("/")[1][:-4]: photo.joints for photo in found.photos}
    back = [(read[shot.flat] + 0.5) * np.divide((176, 256), size) - 0.5 for shot in shots]
    return np.nanmax(np.abs(np.subtract(back, [shot.joints for shot in shots])))


@pytest.fixture
def bare(folder):
    """With no parsing, the photos themselves are the only evidence."""
    folder.photos()
    folder.joints("keypoints.csv")
    return folder


@pytest.mark.parametrize(
    ("size", "move", "said"),
    [
        ((176, 256), lambda j: np.add(j, (40, 0)), "256 wide and 256 high, centred"),
        ((176, 256), lambda j: j[:, ::-1], "x and y swapped"),
        ((176, 256), lambda j: (j + 0.5) / (176, 256), "fractions"),
        ((256, 256), lambda j: j, "176 wide and 256 high, stretched"),
        ((528, 768), lambda j: j, "176 wide and 256 high, centred"),
        ((528, 768), lambda j: np.add(j, (40, 0)), "256 wide and 256 high, centred"),
    ],
)
def test_a_usual_frame_is_converted_and_named(bare, size, move, said):
    bare.each("{s.split}/{s.flat}.jpg", redrawn(lambda photo: photo.resize(size)))
    bare.joints("keypoints.csv", move=move)
    found = bare.read()
    assert error(found, bare.shots, size) < 0.01
    assert said in "".join(found.findings.notes)


def test_another_frame_stops_until_it_is_set(bare):
    bare.joints("keypoints.csv", move=lambda joints: (joints + 0.5) * 1.25 - 0.5)
    assert "set data.keypoint_frame" in bare.read().findings.of("unusable")[0]
    assert error(bare.read(keypoint_frame=[320, 220]), bare.shots) < 0.01


def test_two_frames_in_one_table_stop_the_reading_but_two_tables_may_differ(folder, clean):
    folder.patn()
    moved = {shot.joints.tobytes() for shot in folder.shots[-3:]}
    folder.joints(move=lambda joints: np.add(joints, (40 * (joints.tobytes() in moved), 0)))
    assert folder.read().fingerprint() == clean.fingerprint()
    moved |= {shot.joints.tobytes() for shot in folder.shots[:4]}
    folder.joints(move=lambda joints: np.add(joints, (40 * (joints.tobytes() in moved), 0)))
    assert "train.csv is unclear" in folder.read().findings.of("unusable")[0]


def test_settings_are_obeyed_against_the_evidence(bare):
    bare.joints("keypoints.csv", move=lambda joints: np.add(joints, (40, 0)))
    assert error(bare.read(keypoint_frame="photo", keypoint_axes="as_named"), bare.shots) == 40


def test_before_a_busy_backdrop_only_what_is_plain_is_converted(bare):
    bare.each("{s.split}/{s.flat}.jpg", busy)
    assert error(bare.read(), bare.shots) == 0
    bare.joints("keypoints.csv", move=lambda joints: joints[:, ::-1])
    assert error(bare.read(), bare.shots) == 0
    for move in (lambda joints: joints / 3, lambda joints: np.add(joints, (40, 0))):
        bare.joints("keypoints.csv", move=move)
        assert "set data.keypoint_frame" in bare.read().findings.of("unusable")[0]


def test_square_maps_are_fitted_to_their_photos(folder, clean):
    folder.patn().each(
        "semantic_merge3/{s.flat}.png", lambda s: np.pad(s.labels, ((0, 0), (40, 40)))
    )
    assert folder.read().fingerprint() == clean.fingerprint()
    folder.each(
        "semantic_merge3/{s.flat}.png", lambda s: np.array(square(Image.fromarray(s.labels)))
    )
    assert folder.read().parsing.fit == "stretch"


def relabelled(shots, table):
    return [Image.fromarray(np.array(table, np.uint8)[shot.labels]) for shot in shots]


def test_label_10_is_skin_below_the_face_and_a_jumpsuit_on_the_body(shots):
    def with_neck(labels):
        labels, chin = labels.copy(), np.flatnonzero(np.isin(labels, (2, 13)).any(axis=1))[-1]
        labels[chin - 8 : chin + 4][labels[chin - 8 : chin + 4] > 0] = 10
        return Image.fromarray(labels)

    necks, plain = [with_neck(shot.labels) for shot in shots], relabelled(shots, range(20))
    jumpsuits = relabelled(shots, [10 if n in (5, 6, 7, 9, 12) else n for n in range(20)])
    assert detect_scheme(necks, "maps", "it") == "cihp"
    assert detect_scheme(jumpsuits, "maps", "it") == "lip"
    with pytest.raises(UserError, match=r"jumpsuits or skin\. Set it to lip or cihp"):
        detect_scheme(necks[:3] + plain[3:], "maps", "it")


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(
            [0, 9, 2, 13, 11, 3, 4, 3, 14, 6, 4, 10, 5, 1, 12, 12, 14, 14, 15, 15], id="FASHN"
        ),
        pytest.param([0, 1, 1, 6, 2, 3, 4, 3, 7, 5, 4, 3, 5, 2, 6, 6, 7, 7, 7, 7], id="hair first"),
        pytest.param([0] + [255] * 19, id="mask"),
    ],
)
def test_another_scheme_is_not_taken_for_a_known_one(shots, table):
    with pytest.raises(UserError, match="unclear"):
        detect_scheme(relabelled(shots, table), "maps", "it")
