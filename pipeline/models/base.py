"""What a model's folder supplies: a generator, and an objective to train it on."""

from collections.abc import Iterator
from importlib import import_module

from PIL import Image
from torch import Tensor, nn

from pipeline.batch import Batch, Generated, People, eight_bit
from pipeline.config.networks import Blueprint
from pipeline.config.settings import Phase
from pipeline.losses.image import ImageLosses
from pipeline.nn.backbones import WeightSource
from pipeline.nn.discriminator import Discriminators
from pipeline.nn.pose_maps import PoseMaps

_FOLDERS = {"casd": "casd", "pctnet": "pctnet", "scagan": "isnet"}


class Generator(nn.Module):
    """Maps a `Batch` to a `Generated`."""

    channels = 3

    def __init__(self, blueprint: Blueprint, limbs: bool) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.pose_maps = PoseMaps(blueprint.inputs, limbs)

    def forward(self, batch: Batch) -> Generated:
        return self.draw(self.encode(batch.source), batch)

    def encode(self, source: People) -> Tensor:
        """What depends on the source alone, and so serves all its poses."""
        raise NotImplementedError

    def draw(self, code: Tensor, batch: Batch) -> Generated:
        """`code` has a row for each pair, or one for them all."""
        raise NotImplementedError

    def picture(self, people: People) -> Tensor:
        """The real counterpart of what this generator draws."""
        return people.photo()

    def shown(self, images: Tensor) -> list[Image.Image]:
        """Its images, or their real counterparts, as pictures."""
        return [Image.fromarray(pixels) for pixels in eight_bit(images).cpu().numpy()]

    def by_products(self, generated: Generated) -> dict[str, list[Image.Image]]:
        """Pictures of what it predicts on the way to its image."""
        return {}


class Objective(nn.Module):
    """A generator's discriminators and its named, unweighted loss terms."""

    def __init__(self, generator: Generator, phase: Phase, vgg: str, weights: WeightSource) -> None:
        super().__init__()
        self.settings = phase.losses
        self.image_losses = ImageLosses(phase.losses, vgg, weights)
        self.discriminators = Discriminators(
            generator.channels, generator.pose_maps.channels, phase.discriminator
        )

    def forward(
        self, batch: Batch, generated: Generated, target: Tensor, vgg: bool = True
    ) -> Iterator[dict[str, Tensor]]:
        """Every term but the adversarial one, in groups that share their work."""
        yield from self.image_losses(generated.image, target, vgg)


# A model is imported only when it is asked for, so that no stage depends on another model's code.
def build_generator(blueprint: Blueprint, weights: WeightSource | None = None) -> Generator:
    module = import_module(f"pipeline.models.{_FOLDERS[blueprint.model]}")
    return module.GENERATOR(blueprint, weights)


def build_objective(
    generator: Generator, phase: Phase, vgg: str, weights: WeightSource
) -> Objective:
    module = import_module(f"pipeline.models.{_FOLDERS[generator.blueprint.model]}")
    return module.OBJECTIVE(generator, phase, vgg, weights)
