"""Content-Style SPADE and the decoding block made of it (equations 3 to 6)."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.body import JOINTS
from pipeline.config.networks import IsNetwork
from pipeline.nn.convolution import Conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import instance_norm

SLOPE = 0.2
# Two 3×3 convolutions see this many pixels to each side.
_REACH = 2


class ContentStyleSpade(nn.Module):
    """conv(LeakyReLU(instance norm × (1 + γ) + β)), with γ and β computed from a condition.

    The condition may have any size: it is resized (nearest) to the features.
    """

    def __init__(self, before: int, after: int, condition: int, hidden: int) -> None:
        super().__init__()
        self.modulation = nn.Sequential(
            Conv(condition, hidden, 3), nn.ReLU(inplace=True), Conv(hidden, 2 * before, 3)
        )
        self.conv = Conv(before, after, 3)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """No value of the modulation is computed twice.

        Enlarging the small style map repeats each cell. Of a run of equal rows or columns, all but
        the first two and the last two give the same output, so only one of those is computed.
        """
        height, width = x.shape[2:]
        if height <= (2 * _REACH + 1) * condition.shape[2]:
            if condition.shape[2:] != (height, width):
                condition = F.interpolate(condition, (height, width), mode="nearest")
            return self._modulated(x, condition)
        pick_rows, spread_rows = _shortened(condition.shape[2], height, condition.device)
        pick_columns, spread_columns = _shortened(condition.shape[3], width, condition.device)
        short = _resample(condition, pick_rows, pick_columns)
        return self._modulated(x, short, spread_rows, spread_columns)

    @fused
    def _modulated(self, x: Tensor, condition: Tensor, *spread: Tensor) -> Tensor:
        modulation = self.modulation(condition)
        gamma, beta = (_resample(modulation, *spread) if spread else modulation).chunk(2, dim=1)
        modulated = torch.addcmul(beta, instance_norm(x), 1 + gamma)
        return self.conv(F.leaky_relu(modulated, SLOPE, inplace=True))


@cache
@torch.inference_mode(False)
def _shortened(cells: int, length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """One-hot matrices: from the cells to the shortened axis, and from that to the full one."""
    numbers = torch.arange(cells, dtype=torch.float32).view(1, 1, -1)
    cell = F.interpolate(numbers, length, mode="nearest").flatten().long()
    # A pixel repeats its predecessor's output when all that both of them see is one cell.
    seen = F.pad(cell, (_REACH + 1, _REACH), value=-1).unfold(0, 2 * _REACH + 2, 1)
    distinct = (seen != cell[:, None]).any(dim=1)
    pick, spread = F.one_hot(cell[distinct], cells), F.one_hot(distinct.cumsum(0) - 1)
    return pick.to(device, torch.float32), spread.to(device, torch.float32)


def _resample(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    # Products with one-hot matrices, because indexing would sum its gradients in bf16.
    count, channels, height, _ = x.shape
    x = columns.to(x.dtype) @ x.permute(0, 2, 3, 1)
    x = rows.to(x.dtype) @ x.view(count, height, -1)
    return x.view(count, len(rows), len(columns), channels).permute(0, 3, 1, 2)


class ContentStyleBlock(nn.Module):
    """U(content, W(x, style)) + V(pose, W(x, style)), where U and V are two units each.

    `content` counts the content's channels. With none, there is no U.
    """

    def __init__(
        self, before: int, after: int, style_width: int, content: int, shape: IsNetwork
    ) -> None:
        super().__init__()
        hidden = shape.spade_width
        self.style_units = nn.ModuleList(
            ContentStyleSpade(before, after, style_width, hidden)
            for _ in range(2 if content and not shape.share_style_unit else 1)
        )
        self.edge_units, self.pose_units = (
            nn.ModuleList(
                ContentStyleSpade(after, after, channels, hidden) for _ in range(2) if channels
            )
            for channels in (content, JOINTS)
        )

    def forward(self, x: Tensor, style: Tensor, content: Tensor, pose: Tensor) -> Tensor:
        styled = [unit(x, style) for unit in self.style_units]
        by_content, by_pose = styled[0], styled[-1]
        for unit in self.edge_units:
            by_content = unit(by_content, content)
        for unit in self.pose_units:
            by_pose = unit(by_pose, pose)
        return by_content + by_pose if self.edge_units else by_pose


class SpadeBlock(nn.Module):
    """The ablation's SPADE ResBlk (Park et al., 2019), which takes aligned conditions only."""

    def __init__(
        self, before: int, after: int, style_width: int, content: int, shape: IsNetwork
    ) -> None:
        super().__init__()
        condition, hidden = content + JOINTS, shape.spade_width
        self.first = ContentStyleSpade(before, min(before, after), condition, hidden)
        self.second = ContentStyleSpade(min(before, after), after, condition, hidden)
        self.skip = None if before == after else ContentStyleSpade(before, after, condition, hidden)

    def forward(self, x: Tensor, style: Tensor, content: Tensor, pose: Tensor) -> Tensor:
        aligned = torch.cat([content, pose], dim=1).contiguous(memory_format=torch.channels_last)
        shortcut = self.skip(x, aligned) if self.skip else x
        return shortcut + self.second(self.first(x, aligned), aligned)
