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
