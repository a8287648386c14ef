"""Labels for the `pose` and `parsing` stages, in the photos' own frames."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from PIL import Image

from pipeline.annotation.finding import look_for_person
from pipeline.annotation.folder import load_annotator
from pipeline.annotation.interface import Annotator
from pipeline.config import layout
from pipeline.config.settings import Settings


@dataclass(frozen=True)
class Filler:
    """It can be sent to workers. The annotator is loaded only when a photo needs it."""

    folder: str
    device: str
    # Tells one stage's annotator from another's in a worker that outlives both.
    sitting: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def in_workspace(cls, settings: Settings, places: layout.Places) -> Filler | None:
        # Preprocessing workers are given no GPU, so cuda cannot be insisted on.
        device = "cpu" if settings.compute.device == "cpu" else "auto"
        return cls(places.input(layout.ANNOTATOR), device) if settings.annotator.is_on else None

    def joints(self, photos: Sequence[Image.Image]) -> list[np.ndarray]:
        return [labels_of(_annotator(self), photo)[0] for photo in photos]

    def regions(self, photos: Sequence[Image.Image]) -> list[np.ndarray]:
        return [labels_of(_annotator(self), photo)[1] for photo in photos]


@lru_cache(maxsize=1)
def _annotator(filler: Filler) -> Annotator:
    return load_annotator(filler.folder, filler.device)


def labels_of(annotator: Annotator, photo: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Joints, and regions of the photo's size."""
    if found := look_for_person(annotator, photo):
        placement = found.placement
        joints = placement.in_photo(found.joints + 0.5) - 0.5
        regions = placement.undo(found.regions.resize(placement.canvas, Image.Resampling.NEAREST))
    else:
        # A catalogue has close-ups, in which too little is seen to be sure of a person.
        [seen] = annotator.annotate([photo])
        joints, regions = seen.joints, seen.regions
    regions = regions.resize(photo.size, Image.Resampling.NEAREST)
    return joints.astype(np.float32), np.asarray(regions)
