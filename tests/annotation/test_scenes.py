import numpy as np
import pytest
from PIL import Image

from pipeline.annotation.figures import Maps, joints_within
from pipeline.annotation.fitting import joint_marks
from pipeline.annotation.scenes import Labelled, make_scene

RIGHT_WRIST, LEFT_WRIST = 4, 7


def test_joints_follow_the_picture_and_a_mirror_swaps_left_and_right():
    """The photo is a body facing us, with an arm, which is also red, on just its right side."""
    image, regions = Image.new("RGB", (96, 128), "blue"), Image.new("L", (96, 128), 5)
    image.paste("red", (20, 54, 41, 75))
    regions.paste(6, (20, 54, 41, 75))
    joints = np.full((18, 2), np.nan)
    joints[RIGHT_WRIST], joints[1] = (30, 64), (48, 64)
    sides, rng = set(), np.random.default_rng(0)
    for _ in range(30):
        scene = make_scene(lambda: Labelled(image, joints, regions), (126, 168), rng)
        if len(scene.joints) > 1:
            continue
        [person] = scene.joints
        side = RIGHT_WRIST if np.isfinite(person[RIGHT_WRIST, 0]) else LEFT_WRIST
        sides.add(side)
        assert (person[side, 0] < person[1, 0]) == (side == RIGHT_WRIST)
        arm = np.argwhere(np.asarray(scene.regions) == 6).mean(0)[::-1]
        assert person[side] == pytest.approx(arm, abs=0.8)
        red, _, blue = scene.image.getpixel(tuple(arm.round()))
        assert red > blue or red == blue > 45  # in grey, red is the lighter
    assert sides == {RIGHT_WRIST, LEFT_WRIST}


def test_a_joints_mark_is_read_back_and_a_faint_one_is_missing():
    joints = np.random.default_rng(0).uniform(14, (112, 154), (18, 2))
    joints[3] = np.nan
    chances = joint_marks(joints[None], 24, 18).numpy()
    chances[5] *= 0.1
    everywhere = np.ones((48, 36), bool)
    found = joints_within(Maps(chances, everywhere, everywhere), everywhere) * (126, 168) - 0.5
    joints[5] = np.nan
    np.testing.assert_allclose(found, joints, atol=1)
