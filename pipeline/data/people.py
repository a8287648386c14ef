"""Photos and annotations to model inputs, for the loader and for inference alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from pipeline.batch import NOISE_LENGTH, Batch, People
from pipeline.data.geometry import Placement
from pipeline.data.parsing import LIP, merge_regions

_NOTHING = np.empty(0, np.uint8)


class Person(NamedTuple):
    """One row of `People`."""

    image: np.ndarray
    joints: np.ndarray
    edges: np.ndarray = _NOTHING
    regions: np.ndarray = _NOTHING

    def with_edges(self, edges: Image.Image) -> Person:
        return self._replace(edges=np.asarray(edges)[..., None])


def placed_person(
    placement: Placement,
    photo: Image.Image,
    joints: np.ndarray,
    labels: Image.Image | None,
    scheme: str = LIP,
) -> Person:
    regions = _NOTHING if labels is None else merge_regions(placement.labels(labels), scheme)
    return Person(np.asarray(placement.image(photo)), placement.joints(joints), regions=regions)


def make_batch(
    sources: Sequence[Person], targets: Sequence[Person], seeds: Sequence[Sequence[int]]
) -> Batch:
    """Each pair's noise depends on its own seed alone."""
    noise = [
        np.random.default_rng(seed).standard_normal(NOISE_LENGTH, np.float32) for seed in seeds
    ]
    return Batch(stack(sources), stack(targets), torch.from_numpy(np.stack(noise)))


def stack(people: Sequence[Person]) -> People:
    return People(*(torch.from_numpy(np.stack(parts)) for parts in zip(*people, strict=True)))
