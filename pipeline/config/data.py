"""Where the data set is, and how it is read and stored."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from pipeline import files
from pipeline.body import REGIONS
from pipeline.config.layout import Places
from pipeline.config.section import Section

MANNEQUINS = "data/mannequins"
ANNOTATOR_HINT = (
    "To have them found in the photos, set annotator.backend to transformers, or annotator.folder "
    "to a trained annotator."
)
type SchemeName = Literal["lip", "cihp", "atr", "regions", "adgan", "spt"]
_Label = Annotated[int, Field(ge=0, le=254)] | Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
_Side = Annotated[int, Field(ge=1, le=100_000)]
# Folders, files or globs within the data set. Or `auto`, or `none` to ignore such files.
type Files = str | tuple[str, ...]


class Data(Section):
    path: str = Field(MANNEQUINS, min_length=1)
    photos: Files = "auto"
    pairs: Files = "auto"
    keypoints: Files = "auto"
    parsing: Files = "auto"
    outfits: Literal["auto", "folders"] = "auto"
    pairs_per_outfit: PositiveInt = 60
    # The (height, width) of the pictures in which the keypoints were found.
    keypoint_frame: Literal["auto", "photo"] | tuple[_Side, _Side] = "auto"
    keypoint_fit: Literal["auto", "centre", "stretch"] = "auto"
    keypoint_axes: Literal["auto", "as_named", "swapped"] = "auto"
    labels: Literal["auto"] | SchemeName | dict[str, tuple[_Label, ...]] = "auto"
    parsing_fit: Literal["auto", "centre", "stretch"] = "auto"
    most_skipped: float = Field(0.1, ge=0, le=1)
    test: float = Field(0.1, gt=0, le=0.5)
    validation: float = Field(0.02, ge=0, le=0.5)
    seed: NonNegativeInt = 0
    shorter_side: int = Field(256, ge=16)
    photos_per_shard: PositiveInt = 1000

    @field_validator("labels")
    @classmethod
    def _one_region_a_label(cls, labels: Any) -> Any:
        if not isinstance(labels, dict):
            return labels
        given = [str(label).lower() for own in labels.values() for label in own]
        if unknown := labels.keys() - REGIONS:
            raise ValueError(f"{min(unknown)} is no region. They are {', '.join(REGIONS)}")
        if twice := [label for label in given if given.count(label) > 1]:
            raise ValueError(f"{twice[0]} is given twice")
        if len({label.startswith("#") for label in given}) != 1:
            raise ValueError("should give either numbers or colours")
        return labels

    @property
    def colours(self) -> dict[tuple[int, ...], int]:
        """Where `labels` gives colours, each one's index in REGIONS."""
        return {
            tuple(bytes.fromhex(label[1:])): REGIONS.index(region)
            for region, own in (self.labels if isinstance(self.labels, dict) else {}).items()
            for label in own
            if isinstance(label, str)
        }

    @property
    def is_generated(self) -> bool:
        return PurePath(self.path) == PurePath(MANNEQUINS)

    def found_in(self, places: Places) -> Self:
        """With an absolute path. Generated photos lie among the stages' outputs."""
        path = places.input(MANNEQUINS) if self.is_generated else files.absolute(self.path)
        return self.model_copy(update={"path": path})
