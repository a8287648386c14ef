import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.nn.bones import BONES, HEAD
from pipeline.nn.layers import initialise
from pipeline.nn.source_attention import SourceAttention


@pytest.fixture(scope="module")
def attention():
    torch.manual_seed(0)
    initialise(module := SourceAttention(4, (32, 24), reads_regions=True), "fan_in")
    return module


@pytest.fixture(scope="module")
def batch(tiny_settings, random_batch):
    return random_batch(tiny_settings().blueprint("casd"), 2)


def test_a_shifted_pose_is_offered_the_shifted_photo_and_the_unshifted_one(attention, batch):
    source, photo = batch.source, batch.source.photo()
    target = attention.figure(source.joints + torch.tensor([3, 2]))
    values, absent, _ = attention.candidates(photo, source, target)
    colours, absent = values[:, :3].unflatten(3, (32, 24)), absent.unflatten(2, (32, 24))
    shifted = photo[:, :, None, :-2, :-3].expand(-1, -1, BONES, -1, -1)
    torch.testing.assert_close(colours[:, :, :BONES, 2:, 3:], shifted, rtol=0, atol=1e-3)
    torch.testing.assert_close(colours[:, :, -1], photo, rtol=0, atol=1e-4)
    outside = torch.ones(32, 24)
    outside[2:, 3:] = 0
    assert (absent[:, :BONES] == outside).all()
    assert not absent[:, -1].any()


def test_a_head_that_turns_away_is_offered_hair_before_its_own_pixels(attention, batch):
    source = batch.source._replace(joints=batch.source.joints / 2 + 8)
    away = source.joints.index_fill(1, torch.tensor(0), torch.nan)
    for joints, best in ((source.joints, 0), (away, 1)):
        absent = attention.candidates(source.photo(), source, attention.figure(joints)).absent
        head_hair_skin = absent[:, [HEAD, BONES, BONES + 1]].median(dim=2).values
        assert (head_hair_skin.argmin(dim=1) == best).all()


@pytest.mark.parametrize(("right", "left", "facing"), [(7, 17, 1), (17, 7, -1), (12, 12, 0)])
def test_the_maps_show_the_eyes_the_side_and_the_scale(attention, right, left, facing):
    joints = torch.full((1, 18, 2), torch.nan)
    known = {1: (12, 8), 2: (right, 8), 5: (left, 8), 8: (12, 24), 11: (12, 24), 15: (14, 3)}
    joints[0, list(known)] = torch.tensor(list(known.values())).float()
    eyes, side, scale = attention.figure(joints).maps[0, -3:]
    assert (eyes > 0.5).nonzero().tolist() == [[3, 14]]
    assert side[16, 12] == pytest.approx(facing, abs=0.02)
    # The torso is half the picture's height, where a third is usual.
    assert scale[16, 12].exp() == pytest.approx(1.5, abs=0.01)


@given(st.sets(st.integers(0, 17)), st.sets(st.integers(0, 17)), st.sampled_from([0, 1, 1000]))
def test_any_joints_give_a_finite_picture_and_gradients(attention, batch, gone, left, spread):
    source, target = (people.joints * spread for people in (batch.source, batch.target))
    source[:, list(gone)] = target[:, list(set(range(18)) - left)] = torch.nan
    odd = batch._replace(
        source=batch.source._replace(joints=source), target=batch.target._replace(joints=target)
    )
    image = attention(torch.ones(2, 4, 32, 24), odd.source.photo(), odd)
    gradients = torch.autograd.grad(image.square().sum(), list(attention.parameters()))
    assert all(part.isfinite().all() for part in (image, *gradients))
