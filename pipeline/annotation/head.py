"""The light head that turns frozen DINOv2 features into joints, regions and a sense of people."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.body import JOINTS, REGIONS
from pipeline.nn.dinov2 import WIDTH, Dinov2

# A middle block knows where a limb runs, and the last knows what it is.
TAPS = (8, 12)
# Cells to a side of a patch, in the joints' maps and in the regions'.
JOINT_CELLS, REGION_CELLS = 2, 4
EXEMPLARS = 1024
_CHANNELS, _BLOCKS, _DETAIL = 96, 3, 16


class Logits(NamedTuple):
    joints: Tensor  # (B, 18, 2h, 2w): whether a joint of that kind lies in the cell
    regions: Tensor  # (B, 8, 4h, 4w)


def encode(backbone: Dinov2, image: Tensor) -> tuple[Tensor, Tensor]:
    """What the head takes: (B, 768, h, w) features, and the image at the regions' size."""
    features = torch.cat(backbone(image, TAPS), dim=1)
    size = [REGION_CELLS * side for side in features.shape[2:]]
    return features, functional.interpolate(image, size, mode="bilinear", antialias=True)


class Head(nn.Module):
    """Convolutional throughout, so it takes a scene of any size."""

    # Unit features of patches on the training photos' people.
    exemplars: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            nn.Dropout2d(0.1),
            nn.Conv2d(len(TAPS) * WIDTH, _CHANNELS, 1, bias=False),
            nn.BatchNorm2d(_CHANNELS),
            *(_Mixer(_CHANNELS) for _ in range(_BLOCKS)),
        )
        joints = nn.Conv2d(_CHANNELS, JOINTS * JOINT_CELLS**2, 1)
        assert joints.bias is not None
        nn.init.constant_(joints.bias, -6)  # nearly every cell holds no joint
        self.joints = nn.Sequential(joints, nn.PixelShuffle(JOINT_CELLS))
        self.coarse = nn.Sequential(
            nn.Conv2d(_CHANNELS, len(REGIONS) * REGION_CELLS**2, 1), nn.PixelShuffle(REGION_CELLS)
        )
        # A patch is wider than an arm. The image's own edges say where a region ends.
        self.detail = nn.Sequential(
            nn.Conv2d(len(REGIONS) + 3, _DETAIL, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(_DETAIL, len(REGIONS), 3, padding=1),
        )
        self.register_buffer("exemplars", torch.zeros(EXEMPLARS, WIDTH))

    def forward(self, features: Tensor, image: Tensor) -> Logits:
        hidden = self.trunk(features)
        coarse = self.coarse(hidden)
        detail = self.detail(torch.cat([coarse.softmax(1), image], dim=1))
        return Logits(self.joints(hidden), coarse + detail)

    def likeness(self, features: Tensor) -> Tensor:
        """(B, h, w): each patch's cosine to its nearest exemplar.

        The head has seen no object but people, so it would take a cup or a cat for one. DINOv2
        has, and puts them far from any part of a person.
        """
        return (meanings(features) @ self.exemplars.T).amax(-1)


def meanings(features: Tensor) -> Tensor:
    """The last block's features, as (B, h, w, 384) unit vectors."""
    return functional.normalize(features[:, -WIDTH:].permute(0, 2, 3, 1).float(), dim=-1)


class _Mixer(nn.Sequential):
    """ConvNeXt's block."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Conv2d(channels, channels, 5, padding=2, groups=channels, bias=False),
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, 2 * channels, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(2 * channels, channels, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)
