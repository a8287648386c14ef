"""The bare training step: both phases and their optimisers."""

import itertools

import torch

from pipeline.benchmark import Options
from pipeline.benchmark.inputs import random_batch, seeded_backbones, seeded_generator
from pipeline.benchmark.timing import Measured, count_flops, rate
from pipeline.config.settings import JobName, Settings
from pipeline.models.base import build_objective
from pipeline.nn.device import choose_device
from pipeline.train.replay import PLAIN_CALLS
from pipeline.train.start import compiles
from pipeline.train.step import Trainer

# The most pairs with which the authors' code, for a comparison, fits a laptop's memory.
_CPU_BATCH = {"casd": 4, "pctnet": 4, "isnet": 2}


def measure(model: JobName, settings: Settings, options: Options) -> Measured:
    compute, phase, blueprint = settings.compute, settings.phase(model), settings.blueprint(model)
    device = choose_device(compute.device, compute.precision)
    on_gpu, full_size = device.place.type == "cuda", blueprint.inputs.scale >= 1
    pairs = options.batch or (_CPU_BATCH[model] if full_size and not on_gpu else None)
    every_term = {"vgg_from": 0, "adversarial_from": 0}
    training = phase.training.model_copy(
        update=every_term | {"batch": pairs or phase.training.batch}
    )
    generator = seeded_generator(blueprint)
    objective = build_objective(generator, phase, settings.backbones.vgg, seeded_backbones)
    seeded_backbones.cache_clear()
    batch = random_batch(blueprint, training.batch)
    batch = batch.map(torch.Tensor.pin_memory) if on_gpu else batch

    # Winograd's form goes by the batch. Without it, one pair keeps this out of the peak memory.
    counted = batch.rows(slice(1 if on_gpu or device.bf16 else None)).to(device.place)
    plain = Trainer(generator, objective, training, device, micro_batch=compute.micro_batch)
    flops = count_flops(lambda: plain.accumulate(counted)) / counted.pairs
    for network in plain.networks.values():
        network.zero_grad()

    compiled = compiles(settings, model, device)
    trainer = Trainer(generator, objective, training, device, 0, compute.micro_batch, compiled)
    steps = itertools.cycle(range(training.steps or 1))
    warm = PLAIN_CALLS + 2 if on_gpu else 1
    speed = rate(lambda: trainer.step(next(steps), batch), options.seconds, device, warm)
    details = {"batch": batch.pairs, "compiled": compiled}
    return Measured(speed * batch.pairs, "pairs", device, flops, details)
