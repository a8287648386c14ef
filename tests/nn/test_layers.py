import pytest
import torch
from torch import nn
from torch.nn import functional as F

from pipeline.config.training import DiscriminatorNetwork
from pipeline.nn.backbones import Backbone
from pipeline.nn.discriminator import Discriminator
from pipeline.nn.layers import Dropout, initialise, instance_norm


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("count", "size"), [(1, (6, 5)), (3, (6, 5)), (2, (300, 220))])
@pytest.mark.parametrize("affine", [None, "per channel", "per sample"])
def test_instance_norm_and_its_gradients_are_torchs(layout, count, size, affine):
    x = (
        (2 * torch.randn(count, 4, *size).double() + 1)
        .contiguous(memory_format=layout)
        .requires_grad_()
    )
    shape = (count, 4) if affine == "per sample" else (4,)
    parts = [torch.randn(shape).double().requires_grad_() for _ in range(2 if affine else 0)]
    found, expected = instance_norm(x, *parts), F.instance_norm(x)
    if affine:
        expected = expected * parts[0][..., None, None] + parts[1][..., None, None]
    torch.testing.assert_close(found, expected)
    assert found.is_contiguous(memory_format=torch.channels_last)
    # At one image, `F.instance_norm` gets its gradient wrong if this is channels-last.
    upstream = torch.randn(x.shape).double()
    ours = torch.autograd.grad(found, [x, *parts], upstream.contiguous(memory_format=layout))
    torch.testing.assert_close(ours, torch.autograd.grad(expected, [x, *parts], upstream))


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    x = torch.ones(3, 7, 101, 99, requires_grad=True)
    found = Dropout(share)(x)
    assert found.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    dropped = (found == 0).float()
    assert dropped.mean() == pytest.approx(share, abs=0.004)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean() == pytest.approx(share**2, abs=0.004)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), x)[0], found)
    assert torch.equal(Dropout(share).eval()(x), x)


def test_a_discriminator_sees_each_image_joined_with_its_own_condition():
    judge = Discriminator(3, 5, DiscriminatorNetwork(width=4, blocks=0))
    images, condition = torch.randn(4, 3, 16, 12), torch.randn(2, 5, 16, 12)
    x = F.pad(torch.cat([images, condition[[0, 1, 0, 1]]], dim=1), (3,) * 4, mode="reflect")
    x = F.conv2d(x, torch.cat([judge.image.weight, judge.condition.weight], dim=1))
    for weight in judge.body.parameters():
        x = F.conv2d(F.instance_norm(x).relu(), weight, stride=2, padding=1)
    torch.testing.assert_close(judge(images, condition), F.instance_norm(x).relu())


@pytest.mark.parametrize(("scheme", "spread"), [("normal", 0.02), ("fan_in", 0.7 / 12)])
def test_initialising_draws_every_weight_but_a_backbones(seeded_backbones, scheme, spread):
    layer, backbone = nn.Conv2d(16, 64, 3), Backbone("vgg16", ["relu1_1"], seeded_backbones)
    initialise(nn.Sequential(nn.Sequential(layer, backbone), nn.Linear(1, 1)), scheme)
    assert layer.weight.std().item() == pytest.approx(spread, rel=0.03)
    assert torch.equal(backbone.features[0].weight, seeded_backbones("vgg16")["features.0.weight"])
