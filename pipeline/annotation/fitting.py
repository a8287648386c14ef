"""Trains the head. DINOv2 sees each picture once, and the steps draw on the kept features."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.annotation.head import EXEMPLARS, JOINT_CELLS, REGION_CELLS, Head, encode, meanings
from pipeline.annotation.scenes import Labelled
from pipeline.batch import signed
from pipeline.nn.dinov2 import PATCH, Dinov2
from pipeline.progress import with_progress

BATCH, LEARNING_RATE, WEIGHT_DECAY = 8, 6e-3, 0.1
# The spread of a joint's mark, in cells.
SIGMA = 0.6


class Lessons(NamedTuple):
    features: Tensor  # in half precision, since they take nearly all of the memory
    image: Tensor
    joints: Tensor
    regions: Tensor


def make_lessons(backbone: Dinov2, scenes: Iterable[Labelled], count: int) -> Lessons:
    """They are kept in main memory, wherever the backbone is."""
    parts = _lessons(backbone, with_progress(scenes, "features", count, "picture"))
    return Lessons(*map(torch.cat, zip(*parts, strict=True)))


def _lessons(backbone: Dinov2, scenes: Iterable[Labelled]) -> Iterator[Lessons]:
    place = backbone.layernorm.weight.device
    for group in batched(scenes, BATCH, strict=False):
        images, people, labels = zip(*group, strict=True)
        features, small = encode(backbone, signed(torch.from_numpy(np.stack(images)).to(place)))
        cells = [JOINT_CELLS * side for side in features.shape[2:]]
        joints = torch.stack([joint_marks(own, *cells) for own in people])
        regions = torch.from_numpy(np.stack(labels))[:, None]
        regions = functional.interpolate(regions, small.shape[2:], mode="nearest-exact")[:, 0]
        yield Lessons(features.half().cpu(), small.cpu(), joints, regions)


def joint_marks(people: np.ndarray, rows: int, columns: int) -> Tensor:
    """(18, rows, columns). Each joint of each person adds a blob that sums to 1."""
    x, y = ((torch.tensor(people).float() + 0.5) * JOINT_CELLS / PATCH - 0.5).unbind(-1)
    across, down = (
        (-((torch.arange(count) - centre[..., None]) ** 2) / (2 * SIGMA**2)).softmax(-1)
        for centre, count in ((x, columns), (y, rows))
    )
    return (down[..., None] * across[..., None, :]).nan_to_num().sum(0).clamp(max=1)


def fit_head(lessons: Lessons, steps: int, seed: int, place: torch.device) -> Head:
    torch.manual_seed(seed)
    head = Head().to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        head.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    count = len(lessons.features)
    order = torch.cat([torch.randperm(count) for _ in range(steps * BATCH // count + 1)])
    for step in with_progress(range(steps), "annotator", steps, "step"):
        share = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(share / 0.05, 1, (1 - share) / 0.7)
        rows = order[step * BATCH : (step + 1) * BATCH]
        features, image, joints, regions = (part[rows].to(place) for part in lessons)
        logits = head(features.float(), image)
        # Summed over cells, so that a blob's mass is the chance that the joint is there.
        misplaced = functional.binary_cross_entropy_with_logits(logits.joints, joints)
        mislabelled = functional.cross_entropy(logits.regions, regions.long())
        optimiser.zero_grad()
        (misplaced * joints[0, 0].numel() + 2 * mislabelled).backward()
        optimiser.step()
    head.exemplars.copy_(_exemplars(lessons))
    return head.requires_grad_(False).eval()


def _exemplars(lessons: Lessons) -> Tensor:
    covered = functional.avg_pool2d((lessons.regions > 0).float(), REGION_CELLS)
    # Patches that are mostly background would make every plain wall look familiar.
    drawn = torch.multinomial(covered.flatten() ** 4 + 1e-9, EXEMPLARS, replacement=True)
    picture, row, column = torch.unravel_index(drawn, covered.shape)
    return meanings(lessons.features[picture, :, row, column][..., None, None]).flatten(1)
