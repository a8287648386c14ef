"""Frozen ImageNet feature stacks, with torchvision's tensor names."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

import torch
from torch import Tensor, nn

from pipeline.nn.convolution import Conv

# Gives a backbone's tensors by its name.
WeightSource = Callable[[str], Mapping[str, Tensor]]

VGG_WIDTHS = (64, 128, 256, 512, 512)
_VGG_DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
# In and out channels, kernel, stride, and whether a pooling comes first.
_ALEXNET = (
    (3, 64, 11, 4, False),
    (64, 192, 5, 1, True),
    (192, 384, 3, 1, True),
    (384, 256, 3, 1, False),
    (256, 256, 3, 1, False),
)


class Backbone(nn.Module):
    """VGG16, VGG19 or AlexNet, built only as deep as the last of the wanted layers.

    VGG's layers are named `relu3_2`, AlexNet's `relu3`. A layer that VGG16 lacks maps to its
    block's last. Without `weights` the tensors are left for a checkpoint to fill.
    """

    def __init__(self, name: str, layers: Collection[str], weights: WeightSource | None) -> None:
        super().__init__()
        stack = list(_alexnet() if name == "alexnet" else _vgg(_VGG_DEPTHS[name]))
        places = {label: index for index, (labels, _) in enumerate(stack) for label in labels}
        self.taps = {layer: places[layer] for layer in layers}
        depth = max(self.taps.values()) + 1
        self.features = nn.Sequential(*(make() for _, make in stack[:depth]))
        if weights is not None:
            tensors = weights(name)
            self.load_state_dict({key: tensors[key] for key in self.state_dict()})
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        for index, layer in enumerate(self.features):
            image = layer(image)
            found |= {name: image for name, place in self.taps.items() if place == index}
        return found


class ImageNetInput(nn.Module):
    """Grey or colour in [-1, 1] to what ImageNet networks expect."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
        self.register_buffer("mean", 2 * mean - 1, persistent=False)
        self.register_buffer("std", 2 * std, persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


_Layer = tuple[list[str], Callable[[], nn.Module]]


def _vgg(depths: tuple[int, ...]) -> Iterator[_Layer]:
    before = 3
    for block, (width, depth) in enumerate(zip(VGG_WIDTHS, depths, strict=True), start=1):
        for number in range(1, depth + 1):
            yield [], partial(Conv, before, width, 3)
            answers_to = range(number, 5) if number == depth else [number]
            yield [f"relu{block}_{n}" for n in answers_to], partial(nn.ReLU, inplace=True)
            before = width
        yield [], partial(nn.MaxPool2d, 2)


def _alexnet() -> Iterator[_Layer]:
    for number, (before, after, kernel, stride, pooled) in enumerate(_ALEXNET, start=1):
        if pooled:
            yield [], partial(nn.MaxPool2d, 3, 2)
        yield [], partial(nn.Conv2d, before, after, kernel, stride, padding=min(2, kernel // 2))
        yield [f"relu{number}"], partial(nn.ReLU, inplace=True)
