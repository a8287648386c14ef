"""Generates and scores part of the test pairs, for every system. Parts may run on any worker."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from pipeline.annotation.folder import holds_annotator, load_annotator
from pipeline.batch import Batch, Generated
from pipeline.config import layout
from pipeline.config.evaluation import SCORING_BATCH, Evaluation
from pipeline.config.settings import Settings
from pipeline.data.loader import Pairs
from pipeline.data.provenance import generated_png
from pipeline.data.shards import read_pairs
from pipeline.data.stored import StoredPhotos
from pipeline.evaluation.pose_accuracy import PoseJudge
from pipeline.evaluation.protocols import PROTOCOLS, Protocol
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import RegionOverlap
from pipeline.evaluation.tally import Tally
from pipeline.models.casd.generator import CasdGenerator, predicted_regions
from pipeline.models.casd.try_on import PARTS, Dress, Lender
from pipeline.models.folder import load_model
from pipeline.nn.device import choose_device
from pipeline.nn.weights import WeightFolder

_BICUBIC = Image.Resampling.BICUBIC


@dataclass(frozen=True)
class Exam:
    """What is scored and how. Every location is absolute."""

    settings: Evaluation
    device: str
    batch: int
    originals: str
    data: str
    # Model folders, by system.
    models: tuple[tuple[str, str], ...]
    weights: WeightFolder
    # Without one there is no PCK.
    annotator: str | None = None
    # Tells one exam's networks from another's in a worker that outlives both.
    sitting: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def in_workspace(cls, settings: Settings, places: layout.Places) -> Exam:
        annotator = places.input(layout.ANNOTATOR)
        return cls(
            settings.evaluation,
            settings.compute.device,
            settings.compute.micro_batch or SCORING_BATCH,
            settings.data.found_in(places).path,
            places.input(layout.DATA),
            tuple((name, places.input(f"{layout.MODELS}/{name}")) for name in layout.FINAL_MODELS),
            WeightFolder(places.input(layout.SCORING_WEIGHTS)),
            annotator if holds_annotator(annotator) else None,
        )

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.settings.protocol]

    @property
    def size(self) -> tuple[int, int]:
        return self.protocol.size or self.settings.size

    def framed(self, image: Image.Image) -> Image.Image:
        """All systems are compared on the whole photo, stretched to one size."""
        height, width = self.size
        return image if image.size == (width, height) else image.resize((width, height), _BICUBIC)


@dataclass
class Marks:
    """Tallies by system and by variant of it: "" for plain pose transfer, a control, or a swap."""

    tallies: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    regions: RegionOverlap = field(default_factory=RegionOverlap)
    # Exported results as PNGs, by file name. They are written as they arrive, and not added up.
    images: dict[str, bytes] = field(default_factory=dict)

    def add(self, other: Marks) -> None:
        for key, tally in other.tallies.items():
            self.tallies[key] += tally
        self.regions += other.regions


class Examiner:
    """An exam's networks and data in one process. Generators run in fp32, so scores repeat."""

    def __init__(self, exam: Exam) -> None:
        self.exam, self.device = exam, choose_device(exam.device, "fp32")
        self.generators = {
            name: self.device.freeze(load_model(folder)) for name, folder in exam.models
        }
        self.pairs = {
            name: Pairs(exam.data, "test", generator.blueprint)
            for name, generator in self.generators.items()
        }
        self.photos, self.keys = StoredPhotos(exam.data, "test"), read_pairs(exam.data, "test")
        self.strangers = strangers(self.photos.table["outfit"].take(self.keys[:, 0]).to_pylist())
        metrics = exam.settings.metrics
        self.scorer = Scorer(exam.protocol, metrics, exam.weights, self.device.place)

    @cached_property
    def judge(self) -> PoseJudge | None:
        folder = self.exam.annotator
        return (
            PoseJudge(load_annotator(folder, self.exam.device), self.exam.data) if folder else None
        )

    def mark(self, rows: Sequence[int], mean_image: Image.Image) -> Marks:
        marks = Marks()
        for start in range(0, len(rows), step := self.exam.batch):
            part = self._mark_batch(list(rows[start : start + step]), mean_image)
            marks.add(part)
            marks.images |= part.images
        return marks

    def tally(self, model: str, rows: Sequence[int]) -> Tally:
        """Plain pose transfer alone."""
        tally = Tally()
        for start in range(0, len(rows), step := self.exam.batch):
            part = list(rows[start : start + step])
            generated, keys = self.generators[model](self.batch(model, part)), self.keys[part, 1]
            targets = [self.exam.framed(self.photos.image(key)) for key in keys]
            tally += self._scored(self._results(model, generated, keys), targets, part)
        return tally

    def real_tally(self, photos: StoredPhotos, keys: Sequence[int], first_id: int) -> Tally:
        tally = Tally()
        for start in range(0, len(keys), step := self.exam.batch):
            # A reduced photo would be resampled twice, which moves FID.
            whole = (
                photos.original(key, self.exam.originals) for key in keys[start : start + step]
            )
            images = list(map(self.exam.framed, whole))
            ids = range(first_id + start, first_id + start + len(images))
            tally += self.scorer.tally(images, None, ids)
        return tally

    def batch(self, model: str, rows: Sequence[int]) -> Batch:
        return self.pairs[model].batch(rows).to(self.device.place)

    def _mark_batch(self, rows: list[int], mean_image: Image.Image) -> Marks:
        sources, targets = (
            [self.exam.framed(self.photos.image(key)) for key in side] for side in self.keys[rows].T
        )
        marks, settings = Marks(), self.exam.settings
        for system, images in (("copy_source", sources), ("mean_image", [mean_image] * len(rows))):
            marks.tallies[system, ""] = self._scored(images, targets, rows)
        for model, generator in self.generators.items():
            batch, others = (
                self.batch(model, rows),
                self.batch(model, self.strangers[rows].tolist()),
            )
            generated = generator(batch)
            results = self._results(model, generated, self.keys[rows, 1])
            marks.tallies[model, ""] = self._scored(results, targets, rows)
            if settings.export:
                marks.images |= self._exported(model, rows, results)
            if "lpips_vgg" in settings.metrics:
                for control, shuffled in controls(batch, others).items():
                    results = self._results(model, generator(shuffled), self.keys[rows, 1])
                    marks.tallies[model, control] = self.scorer.tally(
                        results, targets, rows, ["lpips_vgg"]
                    )
            if isinstance(generator, CasdGenerator):
                marks.regions = RegionOverlap.of(
                    predicted_regions(generated).cpu(), batch.target.regions.cpu()
                )
                if settings.swaps and "fid" in settings.metrics:
                    for part, swapped in swaps(generator, batch, others):
                        results = self._results(model, swapped, self.keys[rows, 0])
                        marks.tallies[model, f"{part}_swap"] = self.scorer.tally(
                            results, None, rows
                        )
        return marks

    def _scored(
        self, results: list[Image.Image], targets: list[Image.Image], rows: list[int]
    ) -> Tally:
        tally = self.scorer.tally(results, targets, rows)
        return tally + self.judge.tally(results, self.keys[rows, 1], rows) if self.judge else tally

    def _results(self, model: str, generated: Generated, keys: np.ndarray) -> list[Image.Image]:
        """Each in the frame of the photo whose pose it has."""
        pictures = self.generators[model].shown(generated.image)
        placements = map(self.pairs[model].placement, keys)
        return [
            self.exam.framed(p.undo(picture))
            for p, picture in zip(placements, pictures, strict=True)
        ]

    def _exported(
        self, model: str, rows: list[int], results: list[Image.Image]
    ) -> dict[str, bytes]:
        images = {}
        for keys, result in zip(self.keys[rows], results, strict=True):
            names = (PurePosixPath(self.photos.name(key)).with_suffix("") for key in keys)
            source, target = ("_".join(name.parts) for name in names)
            content = generated_png(result, self.generators[model].blueprint.model)
            images[f"{model}/{source}_2_{target}.png"] = content
        return images


examiner = lru_cache(maxsize=1)(Examiner)


def strangers(outfits: Sequence[str]) -> np.ndarray:
    """For each pair, another one: of another outfit, unless one outfit has over half the pairs."""
    order = np.argsort(outfits, kind="stable")
    partners = np.empty_like(order)
    partners[order] = np.roll(order, len(order) // 2)
    return partners


def controls(batch: Batch, others: Batch) -> dict[str, Batch]:
    """A model that ignores its source, or its pose, scores no worse on these."""
    return {
        "shuffled_source": batch._replace(source=others.source),
        "shuffled_pose": batch._replace(target=others.target),
    }


def swaps(generator: CasdGenerator, batch: Batch, others: Batch) -> Iterator[tuple[str, Generated]]:
    """Each source in its own pose, with one part taken from another source."""
    own, theirs = generator.encode(batch.source), generator.encode(others.source)
    batch, lender = batch._replace(target=batch.source), Lender(others.source, theirs)
    for part in PARTS:
        yield part, generator.draw(own, batch, Dress({part: lender}))
