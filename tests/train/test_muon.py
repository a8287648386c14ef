import pytest
import torch

from pipeline.train.muon import MOMENTUM, WEIGHT_DECAY, Muon, orthogonalised

SHAPES = [(16, 8, 3, 3), (16, 8, 3, 3), (32, 8, 1, 1)]


def kernels():
    torch.manual_seed(0)
    drawn = (torch.randn(shape).contiguous(memory_format=torch.channels_last) for shape in SHAPES)
    return [weight.requires_grad_() for weight in drawn]


def stepped(optimiser, weights, skip=False):
    for weight in weights:
        weight.grad = torch.randn_like(weight) * (torch.nan if skip else 1)
    optimiser.found_inf = torch.tensor(float(skip))
    optimiser.step()


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_singular_vectors_stay_and_singular_values_come_near_one(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(-5, -3, 8) @ right
    core = left.T @ orthogonalised(matrix[None])[0] @ right.T
    assert ((core.diag() > 0.65) & (core.diag() < 1.25)).all()
    torch.testing.assert_close(core, core.diag().diag(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("bf16", [False, True])
def test_it_moves_kernels_as_torchs_muon_moves_their_matrices(bf16):
    weights, starts = kernels(), kernels()
    matrices = [weight.detach().flatten(1).clone().requires_grad_() for weight in weights]
    ours = Muon(weights, torch.tensor(0.5), bf16)
    theirs = torch.optim.Muon(matrices, 0.5, weight_decay=WEIGHT_DECAY, momentum=MOMENTUM)
    for _ in range(3):
        stepped(ours, weights)
        for matrix, weight in zip(matrices, weights, strict=True):
            matrix.grad = weight.grad.flatten(1).clone()
        theirs.step()
    for start, weight, matrix in zip(starts, weights, matrices, strict=True):
        # torch's rounds to bf16.
        assert (weight.flatten(1) - matrix).norm() < 0.04 * (matrix - start.flatten(1)).norm()


def test_a_skipped_step_changes_nothing():
    weights = kernels()
    stepped(optimiser := Muon(weights, torch.tensor(0.5), False), weights)
    state = [*weights, *(own["momentum"] for own in optimiser.state.values())]
    before = [part.clone() for part in state]
    stepped(optimiser, weights, skip=True)
    torch.testing.assert_close(state, before, rtol=0, atol=0)
