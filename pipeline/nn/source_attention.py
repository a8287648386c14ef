"""A last stage that lets a generator copy from the source, so that stripes and prints survive.

A target pixel attends to one source pixel for each bone, that which has the same place on the
bone, and to the pixel at its own position. So the cost grows only with the number of pixels, and
before any training the nearest bone's is already a fair guess. A head that turns round cannot be
copied, so it may also take the colour of the source's hair or skin.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.batch import Batch, People, region_masks
from pipeline.body import REGIONS
from pipeline.config.section import Size
from pipeline.nn.bones import BONES, HEAD, Bones, Places, hair_and_skin
from pipeline.nn.convolution import Conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import FaintConv, joined

# The bones, then hair, skin, and the pixel's own position.
CANDIDATES = BONES + 3
# A source pixel's own channels, and then learned features.
_VALUES = 8
# In torso lengths from every bone, the distance at which a pixel is first taken for background.
_BACKGROUND = 0.35
_FAR = 3.0
# A pose's maps: nearness to each bone, the face, the eyes, the side that shows, and the scale.
_MAPS = BONES + 4
_NOSE, _EYES = slice(0, 1), slice(14, 16)


class Figure(NamedTuple):
    """A pose, at every pixel."""

    bones: Bones
    places: Places
    distance: Tensor  # (B, bones, H, W); far for a bone that is missing
    has_face: Tensor  # (B, 1, 1), 0 or 1
    face: Tensor  # (B, 1, H, W), from 1 at the nose to 0
    maps: Tensor  # (B, maps, H, W), for the convolutions


class Candidates(NamedTuple):
    """The source pixels that each target pixel may attend to."""

    values: Tensor  # (B, values, candidates, H·W)
    absent: Tensor  # (B, candidates, H·W); from 0 to 1, for one that is of no use
    grid: Tensor  # (B, candidates, H·W, 2), as `grid_sample` takes it


class SourceAttention(nn.Module):
    """A decoder's (B, C, H, W) features and the source's candidates to an image of `channels`."""

    rows: Tensor
    columns: Tensor

    def __init__(
        self, features: int, size: Size, channels: int = 3, reads_regions: bool = False
    ) -> None:
        super().__init__()
        self.size, self.channels, self.reads_regions = size, channels, reads_regions
        width, given = max(16, features), channels + _MAPS + reads_regions * len(REGIONS)
        self.describe = nn.Sequential(*_layer(given, width), Conv(width, _VALUES - channels, 3))
        self.look = nn.Sequential(*_layer(features + _MAPS + _VALUES, width))
        self.query = FaintConv(width, _VALUES + CANDIDATES, 1)
        self.log_falloff = nn.Parameter(torch.zeros(CANDIDATES, 1))
        self.retouch = nn.Sequential(
            *_layer(width + _VALUES, width),
            *_layer(width, width),
            *_layer(width, width),
            FaintConv(width, 2 * channels + 1, 3),
        )
        self.register_buffer("rows", torch.arange(size[0]).float()[:, None], persistent=False)
        self.register_buffer("columns", torch.arange(size[1]).float(), persistent=False)

    def forward(self, features: Tensor, picture: Tensor, batch: Batch) -> Tensor:
        target = self.figure(batch.target.joints)
        return self.draw(features, target, self.candidates(picture, batch.source, target))

    def figure(self, joints: Tensor) -> Figure:
        bones = Bones.of(joints, self.size[0])
        places = bones.places(self.columns, self.rows)
        distance = places.distance().nan_to_num(_FAR)
        x, y = joints[..., None, None].unbind(2)

        def to(some: slice) -> Tensor:
            apart = torch.hypot(self.columns - x[:, some], self.rows - y[:, some])
            return (apart / bones.torso).nan_to_num(_FAR)

        face = torch.sigmoid(20 * (0.2 - to(_NOSE).clamp(max=1)))
        eyes = torch.exp(-(20 * to(_EYES)).square().clamp(max=20)).sum(1, keepdim=True)
        body = torch.exp(-3 * distance.amin(1, keepdim=True))
        # From 1, for a person who faces the camera, to -1: left shoulder less right.
        side = (4 * (x[:, 5:6] - x[:, 2:3]) / bones.torso).tanh().nan_to_num(0)
        scale = (3 * bones.torso / self.size[0]).log()
        maps = torch.exp(-6 * distance.clamp(max=_FAR)), face, eyes, side * body, scale * body
        has_face = x[:, 0].isfinite().float()
        return Figure(bones, places, distance, has_face, face, torch.cat(maps, dim=1))

    @fused
    def candidates(self, picture: Tensor, source: People, target: Figure) -> Candidates:
        """`picture` is the source's photo, or its edges."""
        own = self.figure(source.joints)
        given = [picture, own.maps]
        if self.reads_regions:
            given.append(region_masks(source.regions))
        values = torch.cat([picture, self.describe(joined(*given)).float()], dim=1).contiguous()
        pixels = self.columns.view(1, 1, 1, -1), self.rows.view(1, 1, -1, 1)
        points = hair_and_skin(source.joints, own.bones)[..., None, None].unbind(2)
        sides = own.bones.pixels(target.places), points, pixels, self.size[::-1]
        x, y = (
            (2 * _stacked(moved, point, same).flatten(2) + 1) / length - 1
            for moved, point, same, length in zip(*sides, strict=True)
        )
        absent = 1 - (torch.maximum(x.abs(), y.abs()) < 1).float()
        # Where only one of the two shows a face, hair and skin are better guesses than the head.
        turned, face = (own.has_face - target.has_face).abs(), target.face.flatten(2)
        absent[:, HEAD : HEAD + 1] += 0.3 * turned
        absent[:, BONES:-1] += 0.15 * (1 - turned) + 0.3 * torch.cat([face, 1 - face], dim=1)
        grid = torch.stack([x, y], dim=3).nan_to_num(0)
        return Candidates(sampled(values, grid), absent.clamp(max=1), grid)

    @fused
    def draw(self, features: Tensor, target: Figure, candidates: Candidates) -> Tensor:
        def attend(logits: Tensor) -> Tensor:
            return (candidates.values * logits.softmax(1)[:, None]).sum(2).unflatten(2, self.size)

        to_head = target.distance[:, HEAD, None]  # which hair and skin share
        distance = _stacked(target.distance, to_head, to_head).flatten(2)
        distance = F.pad(distance, (0, 0, 0, 1), value=_BACKGROUND)
        prior = -12 * self.log_falloff.exp() * distance - 20 * candidates.absent
        seen = self.look(joined(features, target.maps, attend(prior)))
        asked = self.query(seen).float().contiguous().flatten(2)
        query, bias = asked.split([_VALUES, CANDIDATES], dim=1)
        copied = attend(prior + 2 * bias + (candidates.values * query[:, :, None]).sum(1))
        # What the source does not show is painted.
        paint, shading, share = self.retouch(joined(seen, copied)).float().split(self.channels, 1)
        paint, share = (2 * paint).tanh(), (2 * share - 1).sigmoid()
        image = copied[:, : self.channels].lerp(paint, share) + shading
        # A clamp would leave a pixel that overshoots without a gradient.
        return image if self.training else image.clamp(-1, 1)


def sampled(maps: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(maps, grid, padding_mode="border", align_corners=False)


def _stacked(first: Tensor, *others: Tensor) -> Tensor:
    count, _, height, width = first.shape
    return torch.cat([first, *(part.expand(count, -1, height, width) for part in others)], dim=1)


def _layer(before: int, after: int) -> list[nn.Module]:
    return [Conv(before, after, 3), nn.LeakyReLU(0.2, inplace=True)]
