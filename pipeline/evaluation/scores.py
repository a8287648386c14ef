"""Tallies to scores, each with what is needed to repeat it."""

import statistics
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from pipeline.body import REGIONS
from pipeline.evaluation.features import (
    SPLITS,
    Features,
    frechet_distance,
    inception_score,
    kernel_distance,
)
from pipeline.evaluation.pixels import PSNR_CEILING
from pipeline.evaluation.protocols import Protocol, backbone_of
from pipeline.evaluation.tally import Tally
from pipeline.nn.weights import WeightFolder

# With no more images than features, FID's covariances are singular.
FEW_IMAGES = 2048


@dataclass(frozen=True, kw_only=True)
class Score:
    value: float
    interval: tuple[float, float] | None = None  # 95%, for a mean of two or more images
    count: int
    reference_count: int | None = None
    protocol: str
    weights: str | None = None
    note: str | None = None


def summarise(
    tally: Tally,
    reference: Tally | None,
    protocol: Protocol,
    metrics: Collection[str],
    weights: WeightFolder,
) -> dict[str, Score]:
    """The scores that a tally supports. FID and KID need two images in it and in `reference`."""
    names = list(metrics)
    if "psnr" in names:
        names.insert(names.index("psnr") + 1, "psnr_wrapped")
    generated, real = tally.features, (reference or Tally()).features
    comparable = min(len(generated), len(real)) >= 2
    scores = {}
    for name in names:
        if tally.per_image.get(name):
            score = _mean(name, tally.per_image[name].values())
        elif name == "inception_score" and generated:
            score = _inception_score(tally)
        elif name == "fid" and comparable:
            score = _fid(generated, real)
        elif name == "kid" and comparable:
            score = _kid(generated, real)
        else:
            continue
        backbone = backbone_of(protocol, name)
        scores[name] = score(protocol=protocol.name, weights=backbone and weights.origin(backbone))
    return scores


def _mean(name: str, values: Collection[float]) -> partial[Score]:
    # `statistics` sums exactly, so the order of the images cannot change the last digit.
    mean, count = statistics.fmean(values), len(values)
    interval = note = None
    if count > 1:
        margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(values) / count**0.5
        interval = (mean - margin, mean + margin)
    if name == "psnr_wrapped":
        note = "Squared errors overflow 8 bits. Only for comparing with published rows."
    elif name == "psnr" and (capped := sum(value == PSNR_CEILING for value in values)):
        note = f"{capped} of {count} pairs are identical, and count as {PSNR_CEILING:.0f} dB."
    return partial(Score, value=mean, interval=interval, count=count, note=note)


def _fid(generated: Features, real: Features) -> partial[Score]:
    fewest = min(len(generated), len(real))
    note = f"Too few images ({fewest}): FID is biased upward. Compare only at equal counts."
    return partial(
        Score,
        value=frechet_distance(generated, real),
        count=len(generated),
        reference_count=len(real),
        note=note if fewest <= FEW_IMAGES else None,
    )


def _kid(generated: Features, real: Features) -> partial[Score]:
    first, second = generated.sample(), real.sample()
    sampled = len(first) < len(generated) or len(second) < len(real)
    return partial(
        Score,
        value=kernel_distance(first, second),
        count=len(first),
        reference_count=len(second),
        note=f"A sample of {len(generated)} and {len(real)} images." if sampled else None,
    )


def _inception_score(tally: Tally) -> partial[Score]:
    count = len(tally.features)
    note = f"Too few images ({count}): the score, a mean of {SPLITS} splits, is biased downward."
    return partial(
        Score,
        value=inception_score(tally.classes),
        count=count,
        note=note if count <= FEW_IMAGES else None,
    )


@dataclass(frozen=True, eq=False)
class RegionOverlap:
    """How many pixels of each true region (rows) were given each predicted one (columns)."""

    counts: np.ndarray = field(default_factory=lambda: np.zeros((len(REGIONS),) * 2, np.int64))

    @classmethod
    def of(cls, predicted: ArrayLike, true: ArrayLike) -> RegionOverlap:
        """From two arrays of indices into `REGIONS`, of one shape."""
        shape = (len(REGIONS),) * 2
        cells = np.ravel_multi_index((np.asarray(true), np.asarray(predicted)), shape)
        return cls(np.bincount(cells.ravel(), minlength=len(REGIONS) ** 2).reshape(shape))

    def __add__(self, other: RegionOverlap) -> RegionOverlap:
        return RegionOverlap(self.counts + other.counts)

    def iou(self) -> dict[str, float]:
        """Intersection over union, for the regions that are in the truth or the prediction."""
        both = self.counts.diagonal()
        either = self.counts.sum(0) + self.counts.sum(1) - both
        return {name: float(both[i] / either[i]) for i, name in enumerate(REGIONS) if either[i]}

    def mean_iou(self) -> float | None:
        found = self.iou()
        return statistics.fmean(found.values()) if found else None
