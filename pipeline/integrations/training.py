"""A training stage: runs, resumes or adopts a job, and exports its model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from pipeline import files
from pipeline.config import layout
from pipeline.config.params import read_params
from pipeline.config.settings import JobName, Settings
from pipeline.data.loader import Pairs
from pipeline.data.sampler import share
from pipeline.data.shards import PHOTOS, read_manifest
from pipeline.errors import UserError
from pipeline.integrations.courier import tracked
from pipeline.integrations.preflight import check_sizes
from pipeline.integrations.terminal import Terminal
from pipeline.integrations.tracking import TrackedRun
from pipeline.lease import lease
from pipeline.train.checkpoint import Checkpoint, Checkpoints
from pipeline.train.export import export
from pipeline.train.job import Job
from pipeline.train.start import check_start


def train_stage(model: JobName, settings: Settings, places: layout.Places) -> None:
    written = read_params()
    if (settings.data.path, settings.mannequins) != (written.data.path, written.mannequins):
        raise UserError(
            "Training reads the stored shards, so data.path and mannequins change nothing here. "
            "Give them to the dataset, shard, pose and parsing stages."
        )
    job = Job.in_workspace(model, settings, places)
    name = f"{layout.MODELS}/{job.blueprint.model}"
    with (
        Terminal(job) as terminal,
        trained(job, terminal.show) as checkpoint,
        # Another run's weights must not end up beside this one's config.
        lease(f"{job.runs}/{model}.lease", name),
    ):
        export(job, checkpoint, places.output(name), places.output(f"{layout.CURVES}/{model}.csv"))
    print(f"{name} holds {job.name}.")


@contextmanager
def trained(
    job: Job,
    show: Callable[[str, Any], None],
    tags: Mapping[str, str] | None = None,
    jobs: int = 1,
) -> Iterator[Checkpoint]:
    """The run's last checkpoint, trained first if need be. `jobs` run side by side."""
    check_job(job)
    with lease(job.lease, job.name) as still_held, tracked(job, tags or {}) as courier:

        def check() -> None:
            still_held()
            courier.check()

        if checkpoint := _finished(job):
            again = f"To train it again, change {job.model}.training.fresh."
            show("note", f"{job.name} is already trained. {again}")
        else:
            from pipeline.integrations.fitting import fit  # imports Ray Train

            for kind, content in fit(job, check, jobs):
                if kind == "entry":
                    courier.send(partial(TrackedRun.log, entries=[content]))
                elif kind == "grid":
                    courier.send(partial(TrackedRun.log_grid, step=content[0], grid=content[1]))
                show(kind, content)
            checkpoint = _finished(job)
        if not checkpoint:
            raise UserError(f"The last checkpoint in {job.folder} is gone. Run this again.")
        # Whatever an earlier process did not live to send.
        courier.send(partial(TrackedRun.log, entries=checkpoint.progress.history))
        yield checkpoint


def _finished(job: Job) -> Checkpoint | None:
    checkpoints, steps = Checkpoints(job.folder), job.phase.training.steps
    if max(checkpoints.steps().values(), default=-1) < steps:
        return None
    # If it is damaged, the workers say so as they resume.
    newest = checkpoints.newest(tell=lambda _: None)
    return newest if newest and newest.progress.step >= steps else None


def check_job(job: Job) -> None:
    compute, training = job.settings.compute, job.phase.training
    check_sizes(job.settings)
    stored = read_manifest(job.data, PHOTOS)["settings"]
    wanted = job.settings.data.model_dump(mode="json")
    if keys := [key for key, value in stored.items() if wanted[key] != value]:
        raise UserError(
            f"{job.data} was stored with data.{keys[0]}: {stored[keys[0]]}. With the new value, "
            "first run `dvc repro upload`, or the shard, pose, edges and parsing stages."
        )
    for folder in job.starts:
        check_start(job.blueprint, folder)
    if compute.worker_range:
        share(training.batch, 0, compute.worker_range[0])
    if files.is_remote(job.data):
        pairs = Pairs(job.data, "train", job.blueprint)
        shards = min(training.shuffle_shards + 1, pairs.photos.shards.max() + 1)
        if (needed := shards * pairs.bytes_a_shard() / 1e9) > compute.cache_gb:
            raise UserError(
                f"The shards in use at one time take {needed:.2g} GB, so each would be fetched "
                "again and again. Raise compute.cache_gb, or lower training.shuffle_shards."
            )
