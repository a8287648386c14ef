"""The least-squares GAN loss (Mao et al., 2017)."""

from torch import Tensor

from pipeline.nn.fusion import fused


@fused
def generator_loss(verdict: Tensor) -> Tensor:
    """How far a verdict on generated images is from "real"."""
    return _distance(verdict, 1)


@fused
def discriminator_loss(verdict: Tensor) -> Tensor:
    """For verdicts on the real images followed by as many generated ones."""
    real, generated = verdict.chunk(2)
    return (_distance(real, 1) + _distance(generated, 0)) / 2


def _distance(verdict: Tensor, wanted: float) -> Tensor:
    gap = verdict.float() - wanted
    return (gap * gap).mean()
