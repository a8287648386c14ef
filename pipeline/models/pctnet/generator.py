"""PCT-Net moves the source's edges to the target pose (equation 1)."""

import torch
from PIL import Image
from torch import Tensor, nn

from pipeline.batch import Batch, Generated, People, signed
from pipeline.body import JOINTS, REGION_COLOURS
from pipeline.config.networks import Blueprint, PctNetwork
from pipeline.models.base import Generator
from pipeline.models.pctnet.patches import patch_maps
from pipeline.nn.backbones import WeightSource
from pipeline.nn.convolution import Conv, reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import ResidualBlock, joined
from pipeline.nn.source_attention import SourceAttention


class PctNet(nn.Sequential):
    """Pix2Pix's residual generator: (B, C + 18 + 18, H, W) to (B, C, H, W) in [-1, 1].

    Before source attention, it ends with its `width` features.
    """

    def __init__(self, shape: PctNetwork, channels: int) -> None:
        width = shape.width
        super().__init__(
            *_normed(reflect_conv(channels + 2 * JOINTS, width, 7, bias=False)),
            *_normed(Conv(width, 2 * width, 3, stride=2, bias=False)),
            *_normed(Conv(2 * width, 4 * width, 3, stride=2, bias=False)),
            *(ResidualBlock(4 * width, _BatchNorm) for _ in range(shape.blocks)),
            *_normed(_doubling_conv(4 * width, 2 * width)),
            *_normed(_doubling_conv(2 * width, width)),
        )
        self.paints = not shape.source_attention
        if self.paints:
            self.append(reflect_conv(width, channels, 7))

    @fused
    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x)
        return x.float().tanh() if self.paints else x


class _BatchNorm(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        # The CPU's channels-last sums lose three digits on the patch maps' nearly flat features.
        exact = self.training and x.is_cpu and x.dtype == torch.float32
        return super().forward(x.contiguous() if exact else x)


def _doubling_conv(before: int, after: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(before, after, 3, stride=2, padding=1, output_padding=1, bias=False)


def _normed(layer: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [layer, _BatchNorm(layer.out_channels), nn.ReLU(inplace=True)]


class EdgeGenerator(Generator):
    """Its content is edges or, for the ablation, a picture of the regions in their colours."""

    colours: Tensor

    def __init__(self, blueprint: Blueprint, weights: WeightSource | None) -> None:
        super().__init__(blueprint, limbs=False)
        assert blueprint.pctnet
        self.shape = blueprint.pctnet
        self.channels = 1 if blueprint.edges else 3
        self.pctnet = PctNet(self.shape, self.channels)
        self.edge_attention = (
            SourceAttention(self.shape.width, blueprint.inputs.size, self.channels)
            if self.shape.source_attention
            else None
        )
        colours = torch.tensor(list(REGION_COLOURS), dtype=torch.uint8).view(-1, 3)
        self.register_buffer("colours", colours, persistent=False)

    def content(self, people: People) -> Tensor:
        return (
            people.lines() if self.blueprint.edges else signed(self.colours[people.regions.int()])
        )

    def picture(self, people: People) -> Tensor:
        return self.content(people)

    def shown(self, images: Tensor) -> list[Image.Image]:
        # Edges show as they are stored: dark on white.
        return super().shown(-images.expand(-1, 3, -1, -1) if images.shape[1] == 1 else images)

    def encode(self, source: People) -> Tensor:
        return self.content(source)

    def draw(self, content: Tensor, batch: Batch) -> Generated:
        pose = self.pose_maps(batch.target.joints)
        content = content.expand(batch.pairs, -1, -1, -1)
        x = self.pctnet(joined(content, pose, self.source_pose(batch)))
        return Generated(self.edge_attention(x, content, batch) if self.edge_attention else x, pose)

    def source_pose(self, batch: Batch) -> Tensor:
        if self.shape.source_pose == "joints":
            return self.pose_maps(batch.source.joints)
        radius = max(1, round(self.shape.patch_radius * self.blueprint.inputs.scale))
        return patch_maps(batch.source, batch.target.joints, radius)
