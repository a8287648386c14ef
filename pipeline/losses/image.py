"""Every loss that compares a generated image with its target."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from pipeline.config.training import Losses
from pipeline.losses.contextual import contextual_loss
from pipeline.losses.lpips import LPIPS_LAYERS, LpipsHeads
from pipeline.nn.backbones import Backbone, ImageNetInput, WeightSource
from pipeline.nn.fusion import fused

# The VGG layers that each term reads.
LAYERS = {
    "perceptual": ("relu1_2",),
    "contextual": ("relu3_2", "relu4_2"),
    "lpips": LPIPS_LAYERS["vgg16"],
    "features": ("relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1"),
    "gram": ("relu2_2", "relu3_4", "relu4_4", "relu5_2"),
}
# The released CASD feeds these terms' VGG the [-1, 1] image as it is.
UNNORMALISED = ("features", "gram")

Features = Mapping[str, Tensor]


class ImageLosses(nn.ModuleList):
    """The unweighted terms whose weight is not 0, in groups that are computed one at a time."""

    def __init__(self, settings: Losses, vgg: str, weights: WeightSource) -> None:
        passes: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for term in LAYERS:
            if getattr(settings, term):
                passes["vgg16" if term == "lpips" else vgg, term not in UNNORMALISED].append(term)
        super().__init__(
            FeatureLosses(terms, settings, *kind, weights) for kind, terms in passes.items()
        )
        self.settings = settings

    def forward(
        self, generated: Tensor, target: Tensor, vgg: bool = True
    ) -> Iterator[dict[str, Tensor]]:
        if self.settings.l1:
            yield {"l1": l1(generated.float(), target)}
        for losses in self if vgg else ():
            yield losses(generated, target)


class FeatureLosses(nn.Module):
    """Terms that share one pass an image, which stops at the deepest layer that they read."""

    def __init__(
        self, terms: list[str], settings: Losses, vgg: str, normalised: bool, weights: WeightSource
    ) -> None:
        super().__init__()
        self.terms, self.settings = terms, settings
        self.network = nn.Sequential(
            ImageNetInput() if normalised else nn.Identity(),
            Backbone(vgg, {layer for term in terms for layer in LAYERS[term]}, weights),
        )
        if "lpips" in terms:
            self.lpips = LpipsHeads("vgg16")

    @fused
    def forward(self, generated: Tensor, target: Tensor) -> dict[str, Tensor]:
        theirs, ours = (self.network(image.expand(-1, 3, -1, -1)) for image in (target, generated))
        return {term: self._term(term, ours, theirs) for term in self.terms}

    def _term(self, term: str, ours: Features, theirs: Features) -> Tensor:
        pairs = [(ours[layer], theirs[layer]) for layer in LAYERS[term]]
        match term:
            case "lpips":
                return self.lpips(ours, theirs).mean()
            case "contextual":
                parts = [contextual_loss(a, b, self.settings.contextual_centre) for a, b in pairs]
            case "gram":
                parts = [l1(gram_matrix(a), gram_matrix(b)) for a, b in pairs]
            case _:
                parts = [l1(a, b) for a, b in pairs]
        return torch.stack(parts).sum()


def l1(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().mean(dtype=torch.float32)


def gram_matrix(features: Tensor) -> Tensor:
    """(B, C, H, W) to (B, C, C), over C·H·W."""
    vectors = features.permute(0, 2, 3, 1).flatten(1, 2)
    return (vectors.mT @ vectors).float() / vectors[0].numel()
