"""CASD's losses (equation 3)."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.batch import Batch, Generated
from pipeline.config.training import CasdLosses
from pipeline.models.base import Objective
from pipeline.models.casd.generator import at_image_size
from pipeline.nn.fusion import fused


class CasdObjective(Objective):
    settings: CasdLosses

    def forward(
        self, batch: Batch, generated: Generated, target: Tensor, vgg: bool = True
    ) -> Iterator[dict[str, Tensor]]:
        yield from super().forward(batch, generated, target, vgg)
        if self.settings.attention:
            yield {"attention": attention_cross_entropy(generated, batch.target.regions)}


@fused
def attention_cross_entropy(generated: Generated, regions: Tensor) -> Tensor:
    """AMCE (equation 4): a mean over pixels, summed over the blocks."""
    labels = regions.long()
    blocks = [
        F.cross_entropy(at_image_size(logits), labels) for logits in generated.attention_logits
    ]
    return torch.stack(blocks).sum()
