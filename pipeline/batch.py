"""What models take and return."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.body import REGIONS

NOISE_LENGTH = 256


class People(NamedTuple):
    """Photos at a model's size with their annotations, kept small until they reach the device."""

    image: Tensor  # (B, H, W, 3) uint8
    joints: Tensor  # (B, 18, 2) float32, x then y in pixels; NaN where missing
    edges: Tensor  # (B, H, W, 1) uint8, dark lines on white; empty for a model that takes none
    regions: Tensor  # (B, H, W) uint8, indices into REGIONS; empty for a model that takes none

    def photo(self) -> Tensor:
        """(B, 3, H, W) in [-1, 1]."""
        return signed(self.image)

    def lines(self) -> Tensor:
        """(B, 1, H, W) in [-1, 1], light lines on black."""
        return signed(255 - self.edges)

    def to(self, device: torch.device) -> People:
        return People(*(part.to(device) for part in self))


class Batch(NamedTuple):
    """Pairs. A generator reads only the target's joints; the rest of it is for the losses."""

    source: People
    target: People
    noise: Tensor  # (B, NOISE_LENGTH) standard normal

    @property
    def pairs(self) -> int:
        return len(self.noise)

    def tensors(self) -> tuple[Tensor, ...]:
        return *self.source, *self.target, self.noise

    def map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        source, target = (People(*map(change, people)) for people in (self.source, self.target))
        return Batch(source, target, change(self.noise))

    def to(self, device: torch.device) -> Batch:
        return self.map(lambda part: part.to(device, non_blocking=True))

    def rows(self, rows: slice | Tensor) -> Batch:
        return self.map(lambda part: part[rows])


class Generated(NamedTuple):
    image: Tensor  # (B, 3, H, W) in [-1, 1]; PCT-Net's has one channel
    pose: Tensor  # the target's pose maps, which the pose discriminator also sees
    edges: Tensor | None = None  # the content that SCA-GAN's IS-Net was given
    attention_logits: tuple[Tensor, ...] = ()  # CASD's, (B, regions, H/4, W/4) for each block


def signed(pixels: Tensor) -> Tensor:
    """(B, H, W, C) uint8 to channels-last (B, C, H, W) in [-1, 1]."""
    return pixels.permute(0, 3, 1, 2).float() / 127.5 - 1


def region_masks(regions: Tensor) -> Tensor:
    """(B, H, W) indices into REGIONS to (B, regions, H, W), 0 or 1."""
    labels = torch.arange(len(REGIONS), device=regions.device).view(-1, 1, 1)
    return (regions[:, None] == labels).float()


def eight_bit(image: Tensor) -> Tensor:
    """(B, C, H, W) in [-1, 1] to (B, H, W, C) uint8."""
    return ((image.float() + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)
