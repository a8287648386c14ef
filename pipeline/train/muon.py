"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own takes no convolution kernels, always computes in bf16, which many CPUs only emulate, and
cannot skip a step without waiting for the device.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.9, 0.01
# A kernel with fewer outputs gives colours or masks, whose sizes matter. It is left to Adam.
_FEWEST_OUTPUTS = 8


def suits_muon(weight: Tensor) -> bool:
    return weight.ndim == 4 and len(weight) >= _FEWEST_OUTPUTS


class Muon(torch.optim.Optimizer):
    # As for fused Adam: 1 on the device if this step must change nothing.
    found_inf: Tensor

    def __init__(self, weights: Iterable[Tensor], rate: Tensor, bf16: bool) -> None:
        super().__init__(weights, {"lr": rate})
        self.precision = torch.bfloat16 if bf16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        [group], taken = self.param_groups, self.found_inf == 0
        rate = group["lr"] * taken
        # Kernels of one shape are worked on together.
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            momenta = [self.state[weight]["momentum"] for weight in weights]
            before = torch.stack(momenta)
            gradients = torch.stack([weight.grad for weight in weights]).where(taken, before)
            after = before.lerp(gradients, 1 - MOMENTUM)
            nesterov = gradients.lerp(after, MOMENTUM).flatten(2)
            gain = max(1, nesterov.shape[1] / nesterov.shape[2]) ** 0.5
            moves = gain * orthogonalised(nesterov.to(self.precision)).reshape(after.shape).float()
            if dist.is_initialized() and dist.get_world_size() > 1:
                # Workers on unlike devices round these products differently, and would drift apart.
                dist.broadcast(moves := moves.contiguous(), src=0)
            moved = torch.stack(weights) * (1 - rate * WEIGHT_DECAY) - rate * moves
            torch._foreach_copy_([*momenta, *weights], [*after, *moved])


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns), by five Newton-Schulz steps with Jordan's coefficients."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
