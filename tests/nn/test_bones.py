import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.nn.bones import BONES, Bones, hair_and_skin

X, Y = torch.arange(48.0), torch.arange(64.0)[:, None]
FOREARM, TORSO = 3, 0
# Facing the camera, with a torso 20 pixels long.
STANDING = torch.tensor(
    [
        *((24, 8), (24, 14), (18, 14), (16, 24), (16, 34), (30, 14), (32, 24), (32, 34)),
        *((20, 34), (20, 46), (20, 58), (28, 34), (28, 46), (28, 58)),
        *((23, 7), (25, 7), (21, 8), (27, 8)),
    ],
    dtype=torch.float32,
)[None]


def in_source(source, target):
    return Bones.of(source, 64).pixels(Bones.of(target, 64).places(X, Y))


@given(st.floats(0.5, 2), st.floats(-20, 20), st.floats(-20, 20))
def test_a_body_that_is_moved_and_scaled_takes_every_pixel_along(scale, right, down):
    x, y = in_source(STANDING * scale + torch.tensor([right, down]), STANDING)
    assert x.shape == (1, BONES, 64, 48)
    assert (x - (X * scale + right)).abs().max() < 0.05
    assert (y - (Y * scale + down)).abs().max() < 0.05


def test_a_bone_turns_and_stretches_its_own_pixels_and_no_others():
    raised = STANDING.clone()
    raised[0, 4] = torch.tensor([11, 24])  # the forearm points sideways, half as long
    x, y = in_source(raised, STANDING)
    # 6 of 10 along it and 2 to the picture's right is 3 of 5 along it and 2 below.
    assert (x[0, FOREARM, 30, 18], y[0, FOREARM, 30, 18]) == pytest.approx((13, 26), abs=0.01)
    # Past the wrist nothing is stretched, so a hand keeps its size.
    assert (x[0, FOREARM, 38, 16], y[0, FOREARM, 38, 16]) == pytest.approx((7, 24), abs=0.01)
    assert (x[0, TORSO, 30, 18], y[0, TORSO, 30, 18]) == pytest.approx((18, 30), abs=0.01)


def test_the_distance_is_to_the_nearest_point_of_the_bone_in_torso_lengths():
    distance = Bones.of(STANDING, 64).places(X, Y).distance()[0, FOREARM]
    assert distance[[30, 30, 38], [16, 21, 19]] == pytest.approx([0, 5 / 20, 5 / 20], abs=1e-3)


def test_what_is_cut_off_hangs_down_and_what_has_no_joint_is_missing():
    cut = STANDING.clone()
    cut[0, [4, *range(8, 14)]] = math.nan
    bones = Bones.of(cut, 64)
    assert bones.length[0, :, 0, 0].isfinite().tolist() == [True] * 6 + [False] * 4
    assert bones.sin[0, [TORSO, FOREARM], 0, 0] == pytest.approx([1, 1])
    assert bones.torso.item() == pytest.approx(1.5 * 12)


@pytest.mark.parametrize(
    ("missing", "skin"),
    [([], (24, 8)), ([0], (16, 35.6)), ([0, 4], (26, 33.6)), ([0, 7], (16, 35.6))],
)
def test_skin_is_sought_on_the_face_and_else_on_the_freer_hand(missing, skin):
    joints = STANDING.clone()
    joints[0, 6:8] = torch.tensor([[26, 22], [26, 32]])  # behind the back
    joints[0, missing] = math.nan
    hair, found = hair_and_skin(joints, Bones.of(joints, 64))[0].tolist()
    assert found == pytest.approx(skin, abs=0.01)
    assert hair == pytest.approx((24, 3.7), abs=0.1)
