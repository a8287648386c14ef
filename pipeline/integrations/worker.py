"""What each Ray Train worker runs: the loop, reporting to the driver through a queue."""

import time
from functools import cached_property

import ray.train
import torch
from ray.util.queue import Queue

from pipeline import files
from pipeline.config.evaluation import SCORING_BATCH
from pipeline.errors import UserError
from pipeline.evaluation.validation import Validation
from pipeline.integrations.resources import Workers
from pipeline.models.base import Generator
from pipeline.nn.device import Device, choose_device
from pipeline.train.job import Job
from pipeline.train.loop import Listener, train

SECONDS_BETWEEN_STEP_NEWS = 1


def work(job: Job, workers: Workers, news: Queue) -> None:
    torch.set_num_threads(workers.threads)
    device = choose_device(workers.device, job.settings.compute.precision)
    reporter, context = _Reporter(job, device, news), ray.train.get_context()
    if context.get_world_rank() == 0:
        count = context.get_world_size()
        reporter.noted(f"{job.name} on {count} × {device}, {workers.threads} threads")
    # Loaders of remote data must each import torch anew, which a CPU's slow steps do not repay.
    loaders = max(1, workers.threads - 1) if workers.gpus else int(not files.is_remote(job.data))
    # Those of `auto`'s workers that remain after a loss must not run out of memory.
    auto = job.settings.compute.workers == "auto"
    micro_batch = -(-job.phase.training.batch // workers.most) if auto else None
    try:
        train(job, device, reporter, loaders, micro_batch)
    except torch.OutOfMemoryError:
        raise UserError(
            "A GPU ran out of memory. Set compute.micro_batch, or lower it; the run then resumes."
        ) from None


class _Reporter(Listener):
    def __init__(self, job: Job, device: Device, news: Queue) -> None:
        self.job, self.device, self.news = job, device, news
        self.told = 0.0

    @cached_property
    def validation(self) -> Validation:
        job = self.job
        most = job.settings.tracking.validation_pairs
        batch = job.settings.compute.micro_batch or SCORING_BATCH
        return Validation(job.data, job.blueprint, most, job.weights, self.device, batch)

    def noted(self, text: str) -> None:
        self.news.put(("note", text))

    def stepped(self, step: int) -> None:
        if time.time() - self.told > SECONDS_BETWEEN_STEP_NEWS:
            self.told = time.time()
            self.news.put(("step", step))

    def logged(self, entry: dict[str, float]) -> None:
        self.news.put(("entry", entry))

    def validate(self, generator: Generator, step: int) -> dict[str, float]:
        if not self.validation.rows:
            return {}
        self.news.put(("grid", (step, self.validation.grid(generator))))
        return self.validation.scores(generator)
