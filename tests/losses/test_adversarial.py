import torch

from pipeline.losses.adversarial import discriminator_loss, generator_loss


def test_the_generator_wants_every_verdict_to_be_one():
    assert generator_loss(torch.tensor([0.0, 0.5, 1.0, 1.5])) == (1 + 0.25 + 0 + 0.25) / 4


def test_a_discriminator_wants_one_for_the_real_half_and_zero_for_the_other():
    verdict = torch.tensor([[1.0], [0.5], [2.0], [0.0]])
    assert discriminator_loss(verdict) == ((0 + 0.25) / 2 + (4 + 0) / 2) / 2
