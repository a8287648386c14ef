"""Reads what the `evaluate` stage wrote."""

from typing import Any

from pydantic import BaseModel, ValidationError

from pipeline import files
from pipeline.data.shards import read_table
from pipeline.errors import UserError
from pipeline.evaluation.report.labels import METRICS


class StoredScore(BaseModel):
    """A `scores.Score` as stored. That module imports torch."""

    value: float
    interval: tuple[float, float] | None
    count: int
    reference_count: int | None
    weights: str | None
    note: str | None


class Split(BaseModel):
    photos: int
    pairs: int
    skipped: int


class Model(BaseModel):
    size: tuple[int, int]
    source_attention: bool = False
    run: str
    steps: int
    trained: bool
    data_hash: str
    validation_lpips_vgg: float | None = None


class Results(BaseModel):
    protocol: str
    size: tuple[int, int]
    counts: dict[str, Split]
    data_hash: str
    models: dict[str, Model]
    scores: dict[str, dict[str, StoredScore]]

    @property
    def metrics(self) -> list[str]:
        """The pose-transfer metrics that were measured, in the page's order."""
        return [name for name in METRICS if self.of(name)]

    def of(self, metric: str) -> dict[str, StoredScore]:
        """One metric's scores, by system."""
        return {system: own[metric] for system, own in self.scores.items() if metric in own}

    def leaders(self, metric: str) -> list[str]:
        direction = METRICS[metric].direction
        merits = {system: direction * score.value for system, score in self.of(metric).items()}
        return [system for system in merits if direction and merits[system] == max(merits.values())]

    def notes(self) -> list[tuple[str, str]]:
        """Each different warning on those metrics, after its metric's name."""
        notes = [(name, score.note) for name in self.metrics for score in self.of(name).values()]
        return [(name, note) for name, note in dict.fromkeys(notes) if note]


def read_results(folder: str) -> Results:
    location = f"{folder}/scores.json"
    try:
        return Results.model_validate(files.read_json(location))
    except ValidationError as error:
        raise UserError(
            f"{location} is not as the evaluate stage writes it. Run `dvc repro --force "
            f"--single-item evaluate`.\n{error}"
        ) from None


def read_pairs(folder: str) -> list[dict[str, Any]]:
    """Each test pair's `source`, `target` and `<system>/<metric>` scores."""
    return read_table(f"{folder}/pairs.parquet").to_pylist()


def read_grids(folder: str, model: str) -> dict[str, bytes]:
    """The PNGs that this model has, by kind."""
    kinds = ("examples", "best", "worst", "swaps")
    places = {kind: f"{folder}/{model}_{kind}.png" for kind in kinds}
    return {kind: files.read_bytes(at) for kind, at in places.items() if files.is_file(at)}
