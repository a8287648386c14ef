"""Where the data set is, and how it is read and stored."""

from pathlib import PurePath
from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt

from pipeline import files
from pipeline.config.layout import Places
from pipeline.config.section import Section

MANNEQUINS = "data/mannequins"


class Data(Section):
    path: str = Field(MANNEQUINS, min_length=1)
    validation: float = Field(0.02, ge=0, le=0.5)
    seed: NonNegativeInt = 0
    shorter_side: int = Field(256, ge=16)
    photos_per_shard: PositiveInt = 1000

    @property
    def is_generated(self) -> bool:
        return PurePath(self.path) == PurePath(MANNEQUINS)

    def found_in(self, places: Places) -> Self:
        """With an absolute path. Generated photos lie among the stages' outputs."""
        path = places.input(MANNEQUINS) if self.is_generated else files.absolute(self.path)
        return self.model_copy(update={"path": path})
