"""Convolutions that keep the size, or divide it by their stride, each in its fastest form."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.nn.winograd import Padding, Winograd

# Below these, Winograd's transforms cost more than they save.
_FEWEST_CHANNELS, _FEWEST_PIXELS = 64, 640


class Conv(nn.Conv2d):
    def __init__(
        self,
        before: int,
        after: int,
        kernel: int,
        stride: int = 1,
        bias: bool = True,
        border: Padding = "constant",
    ) -> None:
        super().__init__(before, after, kernel, stride, bias=bias)
        self.border = border

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias, self.stride[0], self.border)


def reflect_conv(before: int, after: int, kernel: int, stride: int = 1, bias: bool = True) -> Conv:
    return Conv(before, after, kernel, stride, bias, "reflect")


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, border: Padding
) -> Tensor:
    x, margin = narrowed(x), (weight.shape[2] - 1) // 2
    if (weight.shape[2], stride) == (3, 1) and _repays_winograd(x, weight):
        return Winograd.apply(x, weight, bias, border)
    if border == "constant":
        return F.conv2d(x, weight, bias, stride, margin)
    return F.conv2d(padded(x, margin, border), weight, bias, stride)


def _repays_winograd(x: Tensor, weight: Tensor) -> bool:
    # In bf16 it would round too coarsely.
    suits = x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()
    return (
        suits
        and min(weight.shape[:2]) >= _FEWEST_CHANNELS
        and x.numel() >= _FEWEST_PIXELS * x.shape[1]
    )


def narrowed(x: Tensor) -> Tensor:
    """In the precision that the next convolution will use."""
    device = x.device.type
    return x.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else x


def padded(x: Tensor, margin: int, border: Padding) -> Tensor:
    """The result is channels-last."""
    # As a volume whose last axis is the channels: CUDA's flat padding would change the layout.
    volume, mode = x.permute(0, 2, 3, 1)[:, None], "replicate" if border == "edge" else border
    # Autocast would widen the input to fp32, only for it to be copied.
    with torch.autocast(x.device.type, enabled=False):
        volume = F.pad(volume, (0, 0, margin, margin, margin, margin), mode)
    return volume.squeeze(1).permute(0, 3, 1, 2)
