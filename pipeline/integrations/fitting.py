"""A job as a Ray Train job, started again for as long as its failures are the cluster's."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pipeline.background import in_background
from pipeline.data.shards import PHOTOS
from pipeline.errors import UserError
from pipeline.integrations.cluster import connected, on_node

# isort: split
import ray.train
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.queue import Empty, Queue

from pipeline.config.layout import PACKAGE
from pipeline.integrations.environment import on_cluster
from pipeline.integrations.reach import check_nodes
from pipeline.integrations.rendezvous import OneMachineConfig
from pipeline.integrations.resources import Workers, plan_workers
from pipeline.integrations.worker import work
from pipeline.models.folder import WEIGHTS
from pipeline.train import TRAINING_ENVIRONMENT
from pipeline.train.checkpoint import Checkpoints
from pipeline.train.job import Job, code_files

# A kind, and its content: a `note`, a `step`, an `entry` of the history or a validation `grid`.
News = tuple[str, Any]


def fit(job: Job, check: Callable[[], None], jobs: int = 1) -> Iterator[News]:
    """Trains, yielding the first worker's news. `check` is called about once a second.

    Ray Train would also retry a mistake of the user's, and counts failures over a whole run. So
    the retries are made here, and only those that bring no new checkpoint are counted.
    """
    logging.getLogger("ray.train").setLevel(logging.WARNING)
    compute, checkpoints, fruitless = job.settings.compute, Checkpoints(job.folder), 0
    with connected():
        workers = plan_workers(compute, job.most_workers, jobs)
        if on_cluster():
            _check_nodes(job)
            yield "note", f"Starting {job.name} as soon as the cluster has room for it."
        news = Queue(actor_options=on_node())
        while True:
            before = checkpoints.steps()
            try:
                yield from _attempt(job, workers, news, check)
                return
            except ray.train.TrainingFailedError as error:
                # Workers that cannot find each other fail in the controller.
                failures = list(getattr(error, "worker_failures", {0: error}).values())
                if mistake := next((e for e in failures if isinstance(e, UserError)), None):
                    raise mistake from None
                fruitless = fruitless + 1 if checkpoints.steps() == before else 1
                if fruitless > compute.restarts:
                    raise UserError(
                        f"{error}\nTraining failed {fruitless} times with no new checkpoint, which "
                        "is more than compute.restarts allows. The same command resumes it."
                    ) from None
                cause = str(failures[0]).strip().partition("\n")[0]
                yield "note", f"A worker failed, so all are started again. {cause}"


def _attempt(job: Job, workers: Workers, news: Queue, check: Callable[[], None]) -> Iterator[News]:
    elastic = workers.least < workers.most
    count: Any = (workers.least, workers.most) if elastic else workers.most
    # The loop keeps its own checkpoints, so Ray's folder holds nothing that anyone needs.
    with tempfile.TemporaryDirectory(prefix="posewright-") as unused:
        trainer = TorchTrainer(
            partial(work, job, workers, news),
            torch_config=TorchConfig() if on_cluster() else OneMachineConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=count,
                use_gpu=bool(workers.gpus),
                resources_per_worker={"CPU": workers.cpus, "GPU": workers.gpus},
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]  # typed as the first API's
                name=job.name,
                storage_path=unused,
                worker_runtime_env={"env_vars": TRAINING_ENVIRONMENT},
            ),
        )
        # On the main thread, `fit` would answer Ctrl-C by exiting as if it had succeeded.
        fitted = in_background(trainer.fit)
        while not (fitted.done() and news.empty()):
            check()
            try:
                item = news.get(timeout=1)
            except Empty:
                continue
            yield item
        fitted.result()


def _check_nodes(job: Job) -> None:
    readable = [
        job.lease,
        f"{job.data}/{PHOTOS}/manifest.json",
        f"{job.weights.location}/origins.json",
        *(f"{folder}/{WEIGHTS}" for folder in job.starts),
    ]
    code = [str(file.relative_to(PACKAGE)) for file in code_files(job.model)]
    check_nodes(readable, job.folder, code)
