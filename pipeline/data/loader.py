"""Batches from the stored layers."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from pipeline import files
from pipeline.batch import Batch
from pipeline.config.networks import Blueprint
from pipeline.data.edges import xdog
from pipeline.data.geometry import Placement, place
from pipeline.data.images import opened
from pipeline.data.people import Person, make_batch, placed_person
from pipeline.data.sampler import Sampler
from pipeline.data.shards import EDGES, PARSING, PHOTOS, POSE, Layer, read_pairs
from pipeline.data.stored import StoredPhotos, photos_hash
from pipeline.errors import UserError

# A split whose decoded photos fit in this many bytes is decoded only once by each process.
MEMORY_BYTES = 256 * 2**20


def layers_of(blueprint: Blueprint) -> tuple[str, ...]:
    """Those that decide what a model sees. Stored edges only save computing them."""
    return (PHOTOS, POSE) if blueprint.edges else (PHOTOS, POSE, PARSING)


class Pairs:
    """A split's pairs, as one model takes them."""

    def __init__(
        self, data: str, split: str, blueprint: Blueprint, memory: int = MEMORY_BYTES
    ) -> None:
        self.blueprint = blueprint
        self.keys = read_pairs(data, split)
        self.photos = StoredPhotos(data, split)
        self.poses, self.maps = _labels(data, POSE, split), _maps(data, split, blueprint)
        inputs = blueprint.inputs
        self._fits = 4 * inputs.size[0] * inputs.size[1] * len(self.photos) <= memory
        self._decoded: dict[int, Person] = {}

    def __len__(self) -> int:
        return len(self.keys)

    def batch(self, rows: Sequence[int], seeds: Sequence[Sequence[int]] | None = None) -> Batch:
        """Without seeds, a pair's noise follows from its row."""
        sources, targets = ([self.person(key) for key in side] for side in self.keys[rows].T)
        return make_batch(sources, targets, seeds or [[row] for row in rows])

    def placement(self, key: int) -> Placement:
        inputs = self.blueprint.inputs
        return place(self.photos.original_size(key), inputs.size, inputs.fit)

    def person(self, key: int) -> Person:
        if key in self._decoded:
            return self._decoded[key]
        joints = np.array(json.loads(self.poses.read(key)), np.float32)
        parts = self.placement(key), self.photos.image(key), joints
        edges = self.blueprint.edges
        if self.maps is None:
            assert edges
            person = placed_person(*parts, labels=None)
            person = person.with_edges(xdog(Image.fromarray(person.image), edges))
        else:
            with opened(self.maps.read(key), self.maps.describe(key)) as stored_map:
                if edges:
                    person = placed_person(*parts, labels=None).with_edges(stored_map)
                else:
                    person = placed_person(*parts, stored_map, self.maps.manifest["scheme"])
        if self._fits:
            self._decoded[key] = person
        return person

    def bytes_a_shard(self) -> int:
        return sum(layer.largest_shard() for layer in (self.photos, self.poses, self.maps) if layer)


def _labels(data: str, name: str, split: str) -> Layer:
    layer = Layer(data, name, split)
    if layer.manifest["photos"] != photos_hash(data):
        raise UserError(f"{data}/{name} belongs to other photos. Run the {name} stage again.")
    return layer


def _maps(data: str, split: str, blueprint: Blueprint) -> Layer | None:
    """The parsing, or the edges if those that are stored were made in this model's way."""
    if not blueprint.edges:
        return _labels(data, PARSING, split)
    if not files.is_file(f"{data}/{EDGES}/manifest.json"):
        return None
    stored = Layer(data, EDGES, split)
    wanted = {"recipe": blueprint.edges.recipe(blueprint.inputs), "photos": photos_hash(data)}
    return stored if stored.manifest | wanted == stored.manifest else None


class StepBatches:
    """Item n is one worker's `places` in step n's global batch."""

    def __init__(self, pairs: Pairs, seed: int, window: int, batch: int, places: range) -> None:
        self.pairs, self.seed, self.batch, self.places = pairs, seed, batch, places
        self.sampler = Sampler(pairs.photos.shards[pairs.keys[:, 0]], seed, window)

    def __getitem__(self, step: int) -> Batch:
        first = step * self.batch
        rows = self.sampler.pairs(range(first + self.places.start, first + self.places.stop))
        return self.pairs.batch(rows, [(self.seed, step, place) for place in self.places])

    def ahead(self, steps: range, processes: int, pinned: bool) -> Iterator[Batch]:
        """The steps' batches, loaded by other processes while this one computes."""
        # An S3 client's threads and connections do not survive a fork. Python's default, a fork
        # server, is no choice: a loader ends when its parent does, and that one waits for it.
        start = "spawn" if files.is_remote(self.pairs.photos.folder) else "fork"
        for item in DataLoader(
            _BatchesOrErrors(self),
            batch_size=None,
            sampler=steps,
            num_workers=processes,
            pin_memory=pinned,
            multiprocessing_context=start if processes else None,
        ):
            if isinstance(item, UserError):
                raise item
            yield item


class _BatchesOrErrors(Dataset[Batch | UserError]):
    """A DataLoader would put a traceback into an error's message."""

    def __init__(self, batches: StepBatches) -> None:
        self.batches = batches

    def __getitem__(self, step: int) -> Batch | UserError:
        try:
            return self.batches[step]
        except UserError as error:
            return error
