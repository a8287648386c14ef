"""IS-Net paints the source's style onto the transferred edges and the target pose (equation 2)."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Self

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.batch import NOISE_LENGTH, Batch, Generated, People, eight_bit
from pipeline.body import region_picture
from pipeline.config.networks import Blueprint, IsNetwork
from pipeline.models.isnet.spade import SLOPE, ContentStyleBlock, SpadeBlock
from pipeline.models.pctnet.generator import EdgeGenerator
from pipeline.nn.backbones import WeightSource
from pipeline.nn.convolution import Conv, reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import InstanceNorm
from pipeline.nn.source_attention import SourceAttention

_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": nn.BatchNorm2d,
    "instance": partial(InstanceNorm, affine=True),
}


def width_after(halvings: int, shape: IsNetwork) -> int:
    return shape.width * min(8, 2**halvings)


class StyleBlock(nn.Module):
    """Style EnBlk: conv(conv(x)) + conv(x), each followed by LeakyReLU and by no norm."""

    def __init__(self, before: int, after: int, kernel: int, stride: int, shape: IsNetwork) -> None:
        super().__init__()

        def layer(before: int, kernel: int, stride: int) -> nn.Module:
            if shape.encoder_norm == "none":
                return reflect_conv(before, after, kernel, stride)
            plain = reflect_conv(before, after, kernel, stride, bias=False)
            return nn.Sequential(plain, _NORMS[shape.encoder_norm](after))

        self.first, self.skip = (layer(before, kernel, stride) for _ in range(2))
        self.second = layer(after, 3, 1)
        self.activate = nn.LeakyReLU(shape.encoder_slope, inplace=True)

    @fused
    def forward(self, x: Tensor) -> Tensor:
        activate = self.activate
        return activate(self.second(activate(self.first(x)))) + activate(self.skip(x))


class StyleEncoder(nn.Sequential):
    """A (B, 3, H, W) photo to I_s^L, its size halved `downsamplings` times."""

    def __init__(self, shape: IsNetwork) -> None:
        widths = [width_after(halvings, shape) for halvings in range(shape.downsamplings + 1)]
        super().__init__(
            StyleBlock(3, widths[0], shape.first_kernel, 1, shape),
            *(StyleBlock(*pair, 3, 2, shape) for pair in pairwise(widths)),
        )


class ContentStyleDecoder(nn.Module):
    """From noise to a (B, 3, H, W) image, with a block at each size and two at the second.

    Before source attention, it ends with its `width` features.
    """

    def __init__(self, shape: IsNetwork, size: tuple[int, int], content: int) -> None:
        super().__init__()
        coarsest = shape.upsamplings
        halvings = [coarsest, coarsest - 1, *reversed(range(coarsest))]
        self.sizes = [(-(-size[0] // 2**n), -(-size[1] // 2**n)) for n in halvings]
        widths = [width_after(n, shape) for n in (coarsest, *halvings)]
        style_width = width_after(shape.downsamplings, shape)
        self.start = nn.Linear(NOISE_LENGTH, widths[0] * self.sizes[0][0] * self.sizes[0][1])
        # As in SPADE itself, a style that the blocks cannot take enters at the start.
        self.style_start = Conv(style_width, widths[0], 1) if shape.block == "spade" else None
        block = SpadeBlock if shape.block == "spade" else ContentStyleBlock
        self.blocks = nn.ModuleList(
            block(*pair, style_width, content, shape) for pair in pairwise(widths)
        )
        self.to_image = None if shape.source_attention else Conv(widths[-1], 3, 3)

    def forward(self, noise: Tensor, style: Tensor, content: Tensor, pose: Tensor) -> Tensor:
        x = self.start(noise).view(len(noise), -1, *self.sizes[0])
        if self.style_start:
            x = x + F.interpolate(self.style_start(style), self.sizes[0], mode="nearest")
        x = x.contiguous(memory_format=torch.channels_last)
        content, pose = content.to(x.dtype), pose.to(x.dtype)
        for block, size in zip(self.blocks, self.sizes, strict=True):
            if x.shape[2:] != size:
                x = F.interpolate(x, size, mode="bilinear")
            x = block(x, style, content, pose)
        x = F.leaky_relu(x, SLOPE)
        return self.to_image(x).float().tanh() if self.to_image else x


class ScaGanGenerator(EdgeGenerator):
    """IS-Net, fed by a frozen PCT-Net."""

    def __init__(self, blueprint: Blueprint, weights: WeightSource | None) -> None:
        super().__init__(blueprint, weights)
        assert blueprint.isnet
        shape = blueprint.isnet
        self.content_channels = 0 if shape.content == "none" else self.channels
        self.channels = 3
        self.requires_grad_(False)
        if not blueprint.has_pctnet:
            del self.pctnet, self.edge_attention
        self.edges_follow_batch = shape.pctnet_statistics == "batch"
        self.style_encoder = StyleEncoder(shape)
        self.decoder = ContentStyleDecoder(shape, blueprint.inputs.size, self.content_channels)
        self.source_attention = (
            SourceAttention(shape.width, blueprint.inputs.size) if shape.source_attention else None
        )
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.blueprint.has_pctnet:
            for frozen in filter(None, (self.pctnet, self.edge_attention)):
                frozen.train(mode and self.edges_follow_batch)
        return self

    def picture(self, people: People) -> Tensor:
        return people.photo()

    def by_products(self, generated: Generated) -> dict[str, list[Image.Image]]:
        assert generated.edges is not None
        if not self.blueprint.has_pctnet:
            return {}
        if self.blueprint.edges:
            return {"edges": self.shown(generated.edges)}
        nearest = torch.cdist(eight_bit(generated.edges).float(), self.colours.float()).argmin(-1)
        return {"parsing": list(map(region_picture, nearest.byte().cpu().numpy()))}

    def encode(self, source: People) -> Tensor:
        return self.style_encoder(source.photo())

    def draw(self, style: Tensor, batch: Batch) -> Generated:
        content = self.content(batch.source)
        if self.blueprint.has_pctnet:
            content, pose, *_ = super().draw(content, batch)
        else:
            content = content[:, : self.content_channels]
            pose = self.pose_maps(batch.target.joints)
        x = self.decoder(batch.noise, style, content, pose)
        if self.source_attention:
            x = self.source_attention(x, batch.source.photo(), batch)
        return Generated(x, pose, content)
