"""What changes from step to step."""

from typing import NamedTuple

from pipeline.config.training import Training


class Terms(NamedTuple):
    """Which of the costly losses a step computes."""

    vgg: bool = True
    adversarial: bool = True


def terms_at(training: Training, step: int) -> Terms:
    shares = training.vgg_from, training.adversarial_from
    return Terms(*(step >= round(share * training.steps) for share in shares))


def rate_share(training: Training, step: int) -> float:
    """Rising through the warm-up, 1, then falling linearly to 0 after the last step."""
    decaying_steps = max(1, (1 - training.decay_from) * training.steps)
    rising = (step + 1) / (training.warmup_steps + 1)
    return min(rising, 1, (training.steps - step) / decaying_steps)


def learning_rate(training: Training, step: int) -> float:
    return training.learning_rate * rate_share(training, step)
