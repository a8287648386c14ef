"""What finds joints and parsing in photos that have none."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from pipeline.config.section import Section


class Pretrained(Section):
    """Models for `transformers`: each a folder, or a name on the hub with an optional @revision."""

    detector: str = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
    pose: str = "usyd-community/vitpose-base-simple"
    parser: str = "mattmdjaga/segformer_b2_clothes"


class Annotator(Section):
    # Off by default: filling in labels would change a data set that is compared with the papers.
    backend: Literal["dinov2", "transformers", "none"] = "none"
    # A finished annotator, taken as it is whatever the back end.
    folder: str | None = Field(None, min_length=1)
    # Photos are seen at this height, in DINOv2's patches of 14 pixels.
    height: int = Field(224, ge=56, le=518, multiple_of=14)
    # Augmented pictures, whose frozen features are computed once.
    samples: int = Field(2000, ge=8)
    steps: PositiveInt = 3000
    seed: NonNegativeInt = 0
    pretrained: Pretrained = Pretrained()

    @property
    def is_on(self) -> bool:
        return self.backend != "none" or self.folder is not None

    @property
    def is_trained_here(self) -> bool:
        return self.backend == "dinov2" and self.folder is None
