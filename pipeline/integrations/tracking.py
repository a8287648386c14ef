"""One MLflow run for each training run, however often that is resumed."""

import time
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

from PIL import Image

from pipeline.config.settings import Tracking
from pipeline.data.shards import PHOTOS, read_manifest
from pipeline.integrations.environment import commit
from pipeline.integrations.store import mlflow, open_experiment
from pipeline.train.job import Job

COMMIT_TAG = "mlflow.source.git.commit"


class TrackedRun:
    """Finds the run of this name, or creates it."""

    def __init__(self, tracking: Tracking, name: str, tags: Mapping[str, str]) -> None:
        self.client, experiment = open_experiment(tracking)
        found = self.client.search_runs([experiment], f"tags.run = '{name}'")
        tags = {"run": name, "mlflow.runName": name, "posewright": version("posewright"), **tags}
        run = found[0] if found else self.client.create_run(experiment, tags=tags)
        self.id, self.commit = run.info.run_id, run.data.tags.get(COMMIT_TAG, "")
        # A submitted job may not know its commit. Whoever adopts its run has the same code.
        if not self.commit and (own := commit()):
            self.client.set_tag(self.id, COMMIT_TAG, own)
            self.commit = own
        self._logged = {
            (metric.key, metric.step)
            for key in run.data.metrics
            for metric in self.client.get_metric_history(self.id, key)
        }
        self._attempted: dict[tuple[str, int], mlflow.entities.Metric] = {}

    def start(self, job: Job) -> None:
        values = {
            "model": job.model,
            "seed": job.settings.seed,
            "vgg": job.settings.backbones.vgg,
            **job.blueprint.model_dump(mode="json", exclude={"model", "vgg"}, exclude_none=True),
            **job.mathematical_phase(),
        }
        params = [mlflow.entities.Param(key, str(value)) for key, value in _flat(values)]
        # Tags, as a parameter cannot change, and a run outlives changes to the test split.
        counts = read_manifest(job.data, PHOTOS)["counts"]
        skipped = {f"skipped_pairs.{split}": str(own["skipped"]) for split, own in counts.items()}
        tags = [mlflow.entities.RunTag(*tag) for tag in skipped.items()]
        self.client.log_batch(self.id, params=params, tags=tags)
        self.client.set_tag(self.id, "preset", job.settings.preset)
        self.client.update_run(self.id, status="RUNNING")

    def log(self, entries: Iterable[Mapping[str, float]]) -> None:
        """History entries, less what is there already: a resumed run replays some steps."""
        now, metrics = int(time.time() * 1000), {}
        for entry in entries:
            for key in entry.keys() - {"step"}:
                if (point := (key, int(entry["step"]))) not in self._logged:
                    # A call that failed may have arrived. MLflow merges only exact repeats.
                    metric = mlflow.entities.Metric(key, entry[key], now, point[1])
                    metrics[point] = self._attempted.setdefault(point, metric)
        if metrics:
            self.client.log_batch(self.id, list(metrics.values()))
            self._logged |= metrics.keys()

    def log_grid(self, step: int, grid: Image.Image) -> None:
        self.client.log_image(self.id, grid, f"validation/step-{step:07d}.png")


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
