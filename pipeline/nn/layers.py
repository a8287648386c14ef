"""The norms, the residual block and the starting weights that several networks share."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.nn.backbones import Backbone
from pipeline.nn.convolution import Conv, reflect_conv

# An image of this many values is normalised alone on a CPU, which saves copying it twice.
_LARGE = 2**18
_Drawn = nn.Conv2d | nn.ConvTranspose2d | nn.Linear | nn.BatchNorm2d


def joined(*maps: Tensor) -> Tensor:
    """(B, C, H, W) maps with their channels side by side. The result is channels-last."""
    return torch.cat([part.permute(0, 2, 3, 1) for part in maps], dim=3).permute(0, 3, 1, 2)


def standardised(
    x: Tensor, dims: tuple[int, ...], scale: Tensor | None, shift: Tensor | None, eps: float = 1e-5
) -> Tensor:
    """A norm as its formula, which compiles to fewer passes than torch's own kernels make."""
    variance, mean = torch.var_mean(x.float(), dims, correction=0, keepdim=True)
    found = (x - mean) * torch.rsqrt(variance + eps)
    found = found if scale is None else found * scale[..., None, None]
    return (found if shift is None else found + shift[..., None, None]).to(x.dtype)


def instance_norm(x: Tensor, scale: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
    """Instance norm with fp32 statistics, and an optional (C,) or (B, C) scale and shift.

    It runs as batch norm over B·C channels. On channels-last input that is several times as fast
    as `F.instance_norm`, which changes the layout, and as group norm, which is not vectorised.
    """
    if torch.compiler.is_compiling():
        return standardised(x, (2, 3), scale, shift)
    count, channels, height, width = x.shape
    wide = torch.promote_types(x.dtype, torch.float32)
    scale = x.new_ones(()) if scale is None else scale
    shift = x.new_zeros(()) if shift is None else shift
    scale, shift = (part.to(wide).expand(count, channels) for part in (scale, shift))
    if x.is_cpu and count > 1 and x.numel() > count * _LARGE:
        return torch.cat(list(map(instance_norm, x.split(1), scale, shift, strict=True)))
    rows = x.permute(0, 2, 3, 1).flatten(1, 2).transpose(0, 1).flatten(1).contiguous()
    scale, shift = (part.flatten().contiguous() for part in (scale, shift))
    rows = F.batch_norm(rows, None, None, scale, shift, training=True)
    # Through a flat copy: torch does not know a single image as channels-last by other strides.
    flat = rows.view(-1, count, channels).transpose(0, 1).flatten()
    return flat.view(count, height, width, channels).permute(0, 3, 1, 2)


class InstanceNorm(nn.Module):
    def __init__(self, channels: int, affine: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None

    def forward(self, x: Tensor) -> Tensor:
        return instance_norm(x, self.weight, self.bias)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu) or torch.compiler.is_compiling():
            return super().forward(x)
        # A CPU draws one number at a time, so each 64-bit number serves four values.
        drawn = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = drawn.view(torch.int16)[: x.numel()] >= int(self.p * 2**16) - 2**15
        kept = kept.view(x.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)
        return (x * kept).div_(1 - self.p)


class ResidualBlock(nn.Module):
    """Pix2Pix's block: x + norm(conv(dropout(ReLU(norm(conv(x))))))."""

    def __init__(self, width: int, norm: Callable[[int], nn.Module], dropout: float = 0) -> None:
        super().__init__()
        # A bias in front of a norm has no effect.
        self.branch = nn.Sequential(
            reflect_conv(width, width, 3, bias=False),
            norm(width),
            nn.ReLU(inplace=True),
            Dropout(dropout),
            reflect_conv(width, width, 3, bias=False),
            norm(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class FaintConv(Conv):
    """Starts with a small output, since that only corrects a guess."""

    def __init__(self, before: int, after: int, kernel: int) -> None:
        super().__init__(before, after, kernel)
        assert self.bias is not None
        nn.init.zeros_(self.bias)


def initialise(network: nn.Module, scheme: str) -> None:
    """Draw every weight but a backbone's: `normal` is the authors' N(0, 0.02).

    In a narrow network that spread shrinks the signal at every layer, so `fan_in` scales it to
    each layer's number of inputs. A last layer that paints the image alone starts larger: from a
    small one, a short run learns lightness and one hue, and never the other.
    """
    layers = list(_drawn(network))
    for layer in layers:
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.weight, 1, 0.02)
        else:
            gain = 0.15 if isinstance(layer, FaintConv) else 3 if layer is layers[-1] else 0.7
            spread = 0.02 if scheme == "normal" else gain * layer.weight[0].numel() ** -0.5
            nn.init.normal_(layer.weight, 0, spread)


def _drawn(network: nn.Module) -> Iterator[_Drawn]:
    for layer in network.children():
        if isinstance(layer, _Drawn):
            yield layer
        elif not isinstance(layer, Backbone):
            yield from _drawn(layer)
