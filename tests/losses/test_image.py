from types import SimpleNamespace

import lpips
import pytest
import torch
from torch.nn import functional as F
from torchvision.models import vgg
from torchvision.transforms.functional import normalize

from pipeline.config.training import Losses
from pipeline.losses.contextual import contextual_loss
from pipeline.losses.image import ImageLosses, gram_matrix


@pytest.fixture
def images():
    random = torch.Generator().manual_seed(0)
    generated, target = 2 * torch.rand(2, 2, 3, 32, 24, generator=random) - 1
    return generated.requires_grad_(), target


def torchvision_features(layout, tensors):
    with torch.device("meta"):
        features = vgg.make_layers(vgg.cfgs[layout])
    own = {key.removeprefix("features."): tensor for key, tensor in tensors.items()}
    features.load_state_dict(own, assign=True)
    return features.requires_grad_(False)


def test_a_gram_matrix_by_hand():
    features = torch.tensor([[[[1.0, 2.0, 0.0]], [[3.0, 4.0, 1.0]]]])
    torch.testing.assert_close(gram_matrix(features), torch.tensor([[[5, 11], [11, 26]]]) / 6)


def test_lpips_and_its_gradient_are_the_packages(
    seeded_backbones, images, monkeypatch, packaged_lpips
):
    network = SimpleNamespace(features=torchvision_features("D", seeded_backbones("vgg16")))
    monkeypatch.setattr(lpips.pretrained_networks.tv, "vgg16", lambda **_: network)
    expected = packaged_lpips("vgg")(*images).mean()
    only_lpips = Losses(l1=0, perceptual=0, contextual=0, lpips=1)
    [terms] = ImageLosses(only_lpips, "vgg19", seeded_backbones)(*images)
    torch.testing.assert_close(terms, {"lpips": expected}, rtol=1e-5, atol=0)
    ours, theirs = (torch.autograd.grad(loss, images[0])[0] for loss in (terms["lpips"], expected))
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@torch.no_grad()
def test_each_term_reads_its_own_layers_and_input(seeded_backbones, images):
    features = torchvision_features("E", seeded_backbones("vgg19"))
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    normalised = [normalize((image + 1) / 2, mean, std) for image in images]

    def total(distance, pair, places):
        return sum(distance(*map(features[: place + 1], pair)) for place in places)

    def gram_distance(*pair):
        return F.l1_loss(*(torch.einsum("bchw,bdhw->bcd", x, x) / x[0].numel() for x in pair))

    expected = {
        "l1": F.l1_loss(*images),
        "perceptual": total(F.l1_loss, normalised, [3]),
        "contextual": total(contextual_loss, normalised, [13, 22]),
        "features": total(F.l1_loss, images, [1, 6, 11, 20, 29]),
        "gram": total(gram_distance, images, [8, 17, 26, 31]),
    }
    groups = ImageLosses(Losses(features=0.5, gram=200), "vgg19", seeded_backbones)(*images)
    terms = {name: term for group in groups for name, term in group.items()}
    torch.testing.assert_close(terms, expected, rtol=1e-4, atol=0)


def test_a_term_of_no_weight_loads_no_backbone(images):
    losses = ImageLosses(Losses(perceptual=0, contextual=0), "vgg19", pytest.fail)
    assert list(map(set, losses(*images))) == [{"l1"}]
