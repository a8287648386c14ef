"""CASD's pose encoder E_p and per-region style encoder E_s (section 3.1)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.batch import region_masks
from pipeline.body import REGIONS
from pipeline.config.networks import CasdNetwork
from pipeline.nn.backbones import VGG_WIDTHS, Backbone, WeightSource
from pipeline.nn.convolution import Conv, convolve, reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import InstanceNorm, standardised

# A cell of the style encoder's last stage sees at most this many cells to each side.
_REACH = 4
# In pixels. Each new size of window costs a convolution's set-up.
_WINDOW_STEP = 64


class _MapNorm(InstanceNorm):
    def forward(self, x: Tensor) -> Tensor:
        # Batch norm's channels-last kernel loses digits on maps that are large and nearly blank.
        return standardised(x, (2, 3), self.weight, self.bias)


class PoseEncoder(nn.Sequential):
    """(B, 30, H, W) pose maps to F_p, (B, 4·width, H/4, W/4)."""

    def __init__(self, channels: int, width: int) -> None:
        steps = [
            Conv(channels, width, 4, stride=2),
            Conv(width, width, 3),
            Conv(width, 2 * width, 4, stride=2),
            Conv(2 * width, 2 * width, 3),
            Conv(2 * width, 4 * width, 1),
        ]
        super().__init__()
        for step in steps:
            self.append(InstanceNorm(step.in_channels, affine=True))
            self.append(nn.LeakyReLU(0.1, inplace=True))
            self.append(step)
        self[0] = _MapNorm(channels, affine=True)

    @fused
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps)


class StyleEncoder(nn.Module):
    """A (B, 3, H, W) photo and its (B, H, W) regions to F_s, (B, regions, 4·width).

    Each stage's output is joined with a frozen VGG's features of the same size. A region's code is
    the mean over its mask, or over the whole map when the mask is empty.
    """

    def __init__(self, shape: CasdNetwork, vgg: str, weights: WeightSource | None) -> None:
        super().__init__()
        self.mask_regions = shape.mask_regions
        self.cell = 2 ** (shape.style_stages - 1)  # pixels across one of the last stage's
        stages = range(shape.style_stages)
        self.vgg = Backbone(vgg, [f"relu{stage + 1}_1" for stage in stages], weights)
        own = [shape.style_width * 2**stage for stage in stages]
        joined = [own[stage] + VGG_WIDTHS[stage] for stage in stages]
        self.stages = nn.ModuleList(
            reflect_conv(joined[stage - 1], own[stage], 4, stride=2)
            if stage
            else reflect_conv(3, own[0], 7)
            for stage in stages
        )
        # The 1×1 convolution, applied after the mean, with which it commutes.
        self.project = nn.Linear(joined[-1], 4 * shape.width)

    def forward(self, photo: Tensor, regions: Tensor) -> Tensor:
        masks = region_masks(regions)
        cells = F.interpolate(masks, [side // self.cell for side in masks.shape[2:]])
        cells = torch.where(cells.any(dim=(2, 3), keepdim=True), cells, 1)
        means = self._means
        if self.mask_regions:
            # Each region becomes a photo of its own, with one mask.
            pixels = photo.permute(0, 2, 3, 1)[:, None] * masks[..., None]
            photo, cells = pixels.flatten(0, 1).permute(0, 3, 1, 2), cells.flatten(0, 1)[:, None]
            # A GPU would have to wait for the windows' sizes, and compile for each.
            if photo.is_cpu and photo.shape[2] > 2 * _WINDOW_STEP:
                means = self._means_in_windows
        return self.project(means(photo, cells).view(len(regions), len(REGIONS), -1))

    def _plain_means(self, photo: Tensor, cells: Tensor) -> Tensor:
        frozen = list(self.vgg(photo).values())
        x = F.relu(self.stages[0](photo))
        for stage, beside in zip(self.stages[1:], frozen, strict=False):
            x = F.relu(_convolve_joined(stage, x, beside))
        x, cells = torch.cat([x, frozen[-1]], dim=1), cells.flatten(2)
        return cells @ x.permute(0, 2, 3, 1).flatten(1, 2) / cells.sum(dim=2, keepdim=True)

    _means = fused(_plain_means)

    def _means_in_windows(self, photo: Tensor, cells: Tensor) -> Tensor:
        """The same, from only the pixels that a region's cells see, and one blank for all."""
        means, blank = [], None
        for region, mask in zip(photo.split(1), cells.split(1), strict=True):
            if mask.all() and not region.any():
                blank = self._plain_means(region, mask) if blank is None else blank
                means.append(blank)
                continue
            for dim in (2, 3):
                start, stop = _window(mask.any(dim=5 - dim).flatten(), _WINDOW_STEP // self.cell)
                pixels = region.shape[dim] - (mask.shape[dim] - (stop - start)) * self.cell
                region = region.narrow(dim, start * self.cell, pixels)
                mask = mask.narrow(dim, start, stop - start)
            means.append(self._plain_means(region, mask))
        return torch.cat(means)


def _window(inside: Tensor, step: int) -> tuple[int, int]:
    """The cells that are inside and their reach, widened to a multiple of `step`."""
    first, last = map(int, inside.nonzero().aminmax())
    start, stop = max(0, first - _REACH), min(len(inside), last + 1 + _REACH)
    length = min(len(inside), -((start - stop) // step) * step)
    start = min(start, len(inside) - length)
    return start, start + length


def _convolve_joined(stage: nn.Module, own: Tensor, frozen: Tensor) -> Tensor:
    """`stage(cat([own, frozen]))` in two parts, so that no gradient is computed for `frozen`."""
    assert isinstance(stage, nn.Conv2d)
    for_own, for_frozen = stage.weight.split([own.shape[1], frozen.shape[1]], dim=1)
    from_own = convolve(own, for_own, stage.bias, 2, "reflect")
    return from_own + convolve(frozen, for_frozen, None, 2, "reflect")
