"""How a generator is trained: its discriminators, losses and schedule."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.config.section import Section

Share = Annotated[float, Field(ge=0, lt=1)]


class DiscriminatorNetwork(Section):
    width: PositiveInt = 64
    blocks: NonNegativeInt = 3
    dropout: Share = 0.5


class Losses(Section):
    """Each term's weight. A term of weight 0 is not computed."""

    adversarial: PositiveFloat = 5.0
    l1: NonNegativeFloat = 1.0
    perceptual: NonNegativeFloat = 1.0
    contextual: NonNegativeFloat = 0.1
    lpips: NonNegativeFloat = 0.0
    features: NonNegativeFloat = 0.0
    gram: NonNegativeFloat = 0.0
    contextual_centre: Literal["image", "batch"] = "image"


class CasdLosses(Losses):
    lpips: NonNegativeFloat = 1.0
    attention: NonNegativeFloat = 0.1


class Training(Section):
    steps: NonNegativeInt
    batch: PositiveInt
    learning_rate: PositiveFloat
    # Above 0, the generator's convolutions learn by Muon at this rate, in place of Adam.
    muon_rate: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 0
    # The share of the steps after which the learning rate starts to fall linearly to 0.
    decay_from: float = Field(0.5, ge=0, le=1)
    # The shares of the steps that go by without the losses that read a VGG, or a discriminator.
    vgg_from: float = Field(0, ge=0, le=1)
    adversarial_from: float = Field(0, ge=0, le=1)
    betas: tuple[Share, Share] = (0.5, 0.999)
    initialisation: Literal["normal", "fan_in"] = "normal"
    shuffle_shards: PositiveInt = 16
    init_from: str | None = None
    resume_from: str | None = None
    # Part of the run's name, so a new value starts a new run and deletes nothing.
    fresh: bool | int = False
