"""One loader process, reading and decoding every photo anew, as it does for a large data set."""

import itertools

import torch

from pipeline.benchmark import Options
from pipeline.benchmark.inputs import stored_mannequins
from pipeline.benchmark.timing import Measured, rate
from pipeline.config.layout import DATA
from pipeline.config.settings import JobName, Settings
from pipeline.data.loader import Pairs, StepBatches


def measure(model: str, settings: Settings, options: Options) -> Measured:
    torch.set_num_threads(1)
    job: JobName = "casd" if model == "casd" else "isnet"
    training = settings.phase(job).training
    batch, steps = options.batch or training.batch, itertools.count()
    with stored_mannequins(settings) as places:
        pairs = Pairs(places.input(DATA), "train", settings.blueprint(job), memory=0)
        batches = StepBatches(pairs, 0, training.shuffle_shards, batch, range(batch))
        speed = rate(lambda: batches[next(steps)], options.seconds)
    return Measured(speed * batch, "pairs", details={"batch": batch})
