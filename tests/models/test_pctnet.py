import torch
from torch.nn import functional as F

from pipeline.config.networks import PctNetwork
from pipeline.models.pctnet.generator import PctNet


def test_batch_norm_keeps_its_digits_on_large_flat_features():
    x = torch.full((2, 16, 256, 176), 30.1).contiguous(memory_format=torch.channels_last)
    x[:, :, :40, :40] += 5 * torch.randn(2, 16, 40, 40, generator=torch.Generator().manual_seed(0))
    expected = F.batch_norm(x.double(), None, None, training=True)
    assert (PctNet(PctNetwork(width=16, blocks=1), 1)[1](x) - expected).abs().max() < 1e-4


def test_the_gradient_of_a_single_image_is_the_slope_of_its_loss():
    """torch's batch norm gets it wrong on a CPU for some strides of a batch of one."""
    torch.manual_seed(0)
    network = PctNet(PctNetwork(width=16, blocks=1), 1).to(memory_format=torch.channels_last)
    x = torch.randn(1, 37, 112, 96).contiguous(memory_format=torch.channels_last)
    network(x).square().sum().backward()
    weight = network[0].weight
    gradient = weight.grad.double()
    network.double()

    @torch.no_grad()
    def loss_after(step):
        weight.add_(step * gradient / gradient.norm())
        return torch.nn.Sequential.forward(network, x.double()).tanh().square().sum()

    slope = -(loss_after(0) - loss_after(1e-7)) / 1e-7
    torch.testing.assert_close(slope, gradient.norm(), rtol=1e-2, atol=0)
