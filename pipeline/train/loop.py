"""The one training loop. It runs on its own, or on every worker of a torch process group."""

import time
from dataclasses import replace

import torch
import torch.distributed as dist

from pipeline.data.loader import Pairs, StepBatches
from pipeline.data.sampler import share
from pipeline.errors import UserError
from pipeline.models.base import Generator
from pipeline.nn.device import Device
from pipeline.train.checkpoint import Checkpoints, Progress
from pipeline.train.job import Job
from pipeline.train.meter import Meter
from pipeline.train.schedule import learning_rate, terms_at
from pipeline.train.start import compiles, starting_networks
from pipeline.train.step import Trainer


class Listener:
    """What the first worker's loop tells, and asks of, whoever runs it."""

    def noted(self, text: str) -> None:
        """Called with anything that the user should read."""

    def stepped(self, step: int) -> None:
        """Called before the first step, and after each."""

    def logged(self, entry: dict[str, float]) -> None:
        """Called with each new entry of the history."""

    def validate(self, generator: Generator, step: int) -> dict[str, float]:
        return {}


def train(
    job: Job, device: Device, listener: Listener, loaders: int = 1, micro_batch: int | None = None
) -> Trainer:
    """Carries on from the job's newest checkpoint, and ends with one of its last step."""
    settings, training = job.settings, job.phase.training
    micro_batch = settings.compute.micro_batch or micro_batch
    networks, compiled = starting_networks(job), compiles(settings, job.model, device)
    trainer = Trainer(*networks, training, device, settings.seed, micro_batch, compiled)
    leader = trainer.rank == 0
    listener = listener if leader else Listener()
    checkpoints, progress = Checkpoints(job.folder), _resume(job, trainer, listener)
    places = share(training.batch, trainer.rank, trainer.workers)
    pairs = Pairs(job.data, "train", job.blueprint)
    job.check_data()
    batches = StepBatches(pairs, settings.seed, training.shuffle_shards, training.batch, places)

    def log(numbers: dict[str, float]) -> None:
        if numbers:
            progress.history.append({"step": progress.step, **numbers})
            listener.logged(progress.history[-1])

    def validate() -> None:
        scores = listener.validate(trainer.generator.eval(), progress.step)
        named = {f"validation/{name}": score for name, score in scores.items()}
        log(named and named | {"training_seconds": progress.seconds})
        progress.validation_pairs = settings.tracking.validation_pairs
        trainer.generator.train()

    def checkpoint() -> None:
        _agree(trainer, progress.step)
        if leader:
            checkpoints.save(trainer, progress)

    if compiled:
        listener.noted("The first step compiles the networks, which takes some minutes.")
    listener.stepped(progress.step)
    steps, meter = range(progress.step, training.steps), Meter(trainer)
    ahead = batches.ahead(steps, loaders, pinned=device.place.type == "cuda")
    began = time.perf_counter()
    try:
        for step, batch in zip(steps, ahead, strict=True):
            meter.add(trainer.step(step, batch))
            done = progress.step = step + 1
            listener.stepped(done)
            checkpoints.check()
            last = done == training.steps
            saving = done % settings.compute.checkpoint_every == 0
            # A reading's steps all have the same terms.
            changing = terms_at(training, done) != trainer.terms
            if last or saving or changing or done % settings.tracking.log_every == 0:
                log(meter.read(done, last) | {"learning_rate": learning_rate(training, step)})
            progress.seconds += time.perf_counter() - began
            if not last and done % settings.tracking.validate_every == 0:
                validate()
            # Weights that have just failed a step must not push out a good checkpoint.
            if not last and saving and not trainer.skipped:
                checkpoint()
            began = time.perf_counter()
        validate()
        checkpoint()
    finally:
        checkpoints.wait()
    return trainer


def _resume(job: Job, trainer: Trainer, listener: Listener) -> Progress:
    """From the run's own checkpoint, or else from that of the run which it continues."""
    earlier = job.phase.training.resume_from
    checkpoint = Checkpoints(job.folder).newest(listener.noted)
    if not checkpoint and earlier:
        checkpoint = Checkpoints(f"{job.runs}/{earlier}").newest(listener.noted)
        if not checkpoint:
            raise UserError(
                f"{job.model}.training.resume_from: {job.runs} has no checkpoint of a run named "
                f"{earlier}."
            )
    progress = Progress(job.name, trainer.generator.blueprint.model_dump(mode="json"))
    if checkpoint:
        checkpoint.restore(trainer)
        progress = replace(checkpoint.progress, run=job.name)
        listener.noted(f"Resuming from step {progress.step}.")
    _agree(trainer, progress.step)
    return progress


def _agree(trainer: Trainer, step: int) -> None:
    """Give every worker the first one's stored statistics, and check that their weights match."""
    sums = torch.stack([weight.detach().sum(dtype=torch.float64) for weight in trainer.weights])
    if not sums.isfinite().all():
        raise UserError("The weights are no longer finite. The last good checkpoint is kept.")
    if trainer.workers == 1:
        return
    for buffer in trainer.generator.buffers():
        dist.broadcast(buffer, src=0)
    own = torch.cat([sums, sums.new_tensor([step])])
    leaders = own.clone()
    dist.broadcast(leaders, src=0)
    # Machines may add in different orders, so the sums need not agree to the last bit.
    if not torch.allclose(own, leaders, rtol=1e-12, atol=1e-9):
        raise RuntimeError(f"Worker {trainer.rank}'s weights differ from the first worker's.")
