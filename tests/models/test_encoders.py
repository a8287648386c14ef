import pytest
import torch

from pipeline.config.networks import CasdNetwork
from pipeline.models.casd.encoders import StyleEncoder


@pytest.mark.parametrize("stages", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_windows_around_the_regions_give_the_whole_photos_codes(seeded_backbones, stages):
    torch.manual_seed(0)
    shape = CasdNetwork(width=2, style_width=2, style_stages=stages)
    encoder = StyleEncoder(shape, "vgg19", seeded_backbones)
    photo, regions = torch.randn(1, 3, 204, 76), torch.zeros(1, 204, 76, dtype=torch.uint8)
    # At each end; with no slack around its reach; between two cells; and three that are absent.
    regions[:, :9, :9], regions[:, -20:, -20:], regions[:, 64:128], regions[:, 50, 3] = 1, 2, 3, 4
    found = encoder(photo, regions)
    encoder._means_in_windows = encoder._means
    expected = encoder(photo, regions)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)
    weight = encoder.stages[0].weight
    ours, plain = (torch.autograd.grad(y.square().sum(), weight)[0] for y in (found, expected))
    assert (ours - plain).norm() < 1e-3 * plain.norm()
