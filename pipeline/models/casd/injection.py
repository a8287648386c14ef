"""Style injection before the attention (AdaIN) and after it (AFN): section 3.2."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.body import REGIONS
from pipeline.config.networks import CasdNetwork
from pipeline.nn.convolution import reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import InstanceNorm, instance_norm


class StyleMlp(nn.Sequential):
    """(B, regions, C) styles to (B, blocks, 2 norms, scale and shift, C)."""

    def __init__(self, width: int, blocks: int) -> None:
        joined = len(REGIONS) * width
        super().__init__(
            nn.Flatten(),
            *(nn.Linear(joined, joined), nn.ReLU()),
            *(nn.Linear(joined, width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, blocks * 4 * width),
            nn.Unflatten(1, (blocks, 2, 2, width)),
        )


class AdainBlock(nn.Module):
    """x + AdaIN(conv(ReLU(AdaIN(conv(x))))), with this block's part of the MLP's output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (reflect_conv(width, width, 3, bias=False) for _ in range(2))

    @fused
    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        hidden = F.relu(instance_norm(self.first(x), *style[:, 0].unbind(1)))
        return x + instance_norm(self.second(hidden), *style[:, 1].unbind(1))


class AlignedFeatureNorm(nn.Module):
    """AFN: normalises x, then scales and shifts each position as the aligned features say."""

    def __init__(self, shape: CasdNetwork) -> None:
        super().__init__()
        self.shape = shape
        width = 4 * shape.width
        self.modulation = nn.Sequential(
            reflect_conv(width, width, 3, bias=False),
            InstanceNorm(width),
            nn.ReLU(inplace=True),
            reflect_conv(width, 2 * width, 3),
        )

    def forward(self, x: Tensor, aligned: Tensor) -> Tensor:
        gamma, beta = self.modulation(aligned).chunk(2, dim=1)
        return torch.addcmul(beta, self._normalise(x), 1 + gamma)

    def _normalise(self, x: Tensor) -> Tensor:
        over_batch = self.training and self.shape.afn_statistics == "batch"
        if self.shape.afn_divisor == "std" and not over_batch:
            return instance_norm(x)
        dims = (0, 2, 3) if over_batch else (2, 3)
        centred = x - x.mean(dims, keepdim=True, dtype=torch.float32)
        total = (centred * centred).sum(dims, keepdim=True)
        variance = total / (x.numel() // total.numel() - 1) + 1e-6
        divisor = variance if self.shape.afn_divisor == "variance" else variance.sqrt()
        return (centred * divisor.reciprocal()).to(x.dtype)


class AfnBlock(nn.Module):
    """The AdaIN block's shape, with AFN in place of AdaIN."""

    def __init__(self, shape: CasdNetwork) -> None:
        super().__init__()
        width = 4 * shape.width
        self.first, self.second = (reflect_conv(width, width, 3, bias=False) for _ in range(2))
        self.first_norm, self.second_norm = (AlignedFeatureNorm(shape) for _ in range(2))

    @fused
    def forward(self, x: Tensor, aligned: Tensor) -> Tensor:
        hidden = F.relu(self.first_norm(self.first(x), aligned))
        return x + self.second_norm(self.second(hidden), aligned)
