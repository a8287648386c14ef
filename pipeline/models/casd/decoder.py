"""CASD's decoder, from the aligned features to the image."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.nn.convolution import convolve, narrowed, padded, reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import standardised


class DoublingConv(nn.Conv2d):
    """Nearest ×2, then a 5×5 convolution padded by reflection, in 9/25 of the arithmetic.

    Each of a cell's four pixels sees 3×3 cells, so it is a 3×3 convolution of the small map.
    """

    def __init__(self, before: int, after: int) -> None:
        super().__init__(before, after, 5)

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        x = narrowed(x)
        count, _, height, width = x.shape
        kernels = [
            F.avg_pool2d(F.pad(self.weight, (q, 1 - q, p, 1 - p)), 2, divisor_override=1)
            for p in (0, 1)
            for q in (0, 1)
        ]
        cells = convolve(x, torch.cat(kernels), self.bias.repeat(4), 1, "edge")
        cells = cells.permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3)
        pixels = cells.reshape(count, 2 * height, 2 * width, -1)
        # Only the outermost pixels see a reflection that differs from a repeated cell.
        pixels[:, :: 2 * height - 1] = self._outermost(x, dim=2)
        pixels[:, :, :: 2 * width - 1] = self._outermost(x, dim=3)
        return pixels.permute(0, 3, 1, 2)

    def _outermost(self, x: Tensor, dim: int) -> Tensor:
        """The result's first and last row, or column, in the plain way. Channels come last."""
        ends = torch.cat([x.narrow(dim, 0, 2), x.narrow(dim, -2, 2)], dim)
        doubled = padded(narrowed(F.interpolate(ends, scale_factor=2)), 2, "reflect")  # 12 across
        stride = (7, 1) if dim == 2 else (1, 7)
        return F.conv2d(doubled, self.weight, self.bias, stride).permute(0, 2, 3, 1)


class SampleNorm(nn.Module):
    """(x - mean) / (unbiased std + 1e-5) over a whole sample, with a per-channel affine."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.rand(width))
        self.beta = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        # Group norm is one fused pass. It takes the biased variance, which γ corrects, and adds
        # its ε under the root, which changes the result by about 1e-5 / std.
        count = x[0].numel()
        gamma = self.gamma * ((count - 1) / count) ** 0.5
        if torch.compiler.is_compiling():
            return standardised(x, (1, 2, 3), gamma, self.beta, eps=1e-10)
        return F.group_norm(x, 1, gamma, self.beta, eps=1e-10)


class Decoder(nn.Sequential):
    """(B, 4·width, H/4, W/4) to a (B, 3, H, W) image or, unless it `paints`, `width` features."""

    def __init__(self, width: int, paints: bool = True) -> None:
        super().__init__()
        self.paints = paints
        for after in (2 * width, width):
            self.append(DoublingConv(2 * after, after))
            self.append(SampleNorm(after))
            self.append(nn.ReLU(inplace=True))
        if paints:
            self.append(reflect_conv(width, 3, 7))

    @fused
    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x)
        return x.float().tanh() if self.paints else x
