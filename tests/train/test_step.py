import re
from functools import partial

import pytest
import torch

from pipeline.config.params import make_settings
from pipeline.config.presets import PRESETS
from pipeline.config.training import Training
from pipeline.models.base import build_generator, build_objective
from pipeline.nn import fusion
from pipeline.nn.device import Device, choose_device
from pipeline.nn.layers import initialise
from pipeline.train.replay import PLAIN_CALLS, Replayed
from pipeline.train.schedule import learning_rate
from pipeline.train.step import Trainer, trainable

CPU = Device(torch.device("cpu"), bf16=False)
JOBS = ["casd", "pctnet", "isnet"]


@pytest.fixture
def tiny_trainer(tiny_settings, seeded_generator, seeded_backbones):
    def make(job, device=CPU, micro_batch=None, preset="paper", compiled=False, dropout=0, **own):
        settings = tiny_settings(preset=preset, **{job: {"discriminator": {"dropout": dropout}}})
        generator, phase = seeded_generator(settings.blueprint(job)), settings.phase(job)
        objective = build_objective(generator, phase, "vgg16", seeded_backbones)
        training = phase.training.model_copy(update={"vgg_from": 0, "adversarial_from": 0} | own)
        return Trainer(generator, objective, training, device, 0, micro_batch, compiled)

    return make


def joined(tensors):
    return torch.cat([tensor.detach().flatten().cpu() for tensor in tensors])


def assert_same_gradients(first, second, tolerance):
    for role in first.networks:
        ours, theirs = (
            joined(weight.grad for weight in trainable(trainer.networks[role]).values())
            for trainer in (first, second)
        )
        assert (ours - theirs).norm() < tolerance * theirs.norm(), role


@pytest.mark.parametrize(
    ("decay_from", "expected"),
    [
        (0.5, [2, 2, 2, 2, 2, 1.5, 1, 0.5]),
        (0, [2, 1.75, 1.5, 1.25, 1, 0.75, 0.5, 0.25]),
        (1, [2] * 8),
    ],
)
def test_the_learning_rate_is_constant_then_falls_linearly(decay_from, expected):
    training = Training(steps=8, batch=1, learning_rate=2, decay_from=decay_from)
    assert [learning_rate(training, step) for step in range(8)] == expected


def test_the_learning_rate_rises_through_the_warm_up():
    training = Training(steps=5, batch=1, learning_rate=4, decay_from=1, warmup_steps=3)
    assert [learning_rate(training, step) for step in range(5)] == [1, 2, 3, 4, 4]


def test_casd_decays_from_step_115000():
    training = make_settings({}).casd.training
    rates = [learning_rate(training, step) for step in (0, 115_000, 222_500, 330_000)]
    assert rates == pytest.approx([1e-3, 1e-3, 5e-4, 0])


def test_both_optimisers_follow_the_schedule(tiny_trainer, random_batch):
    trainer = tiny_trainer("pctnet")
    before = {role: joined(n.parameters()) for role, n in trainer.networks.items()}
    trainer.step(3, random_batch(trainer.generator.blueprint, 3))
    for role, network in trainer.networks.items():
        # Adam's first update is the rate itself: half of 1e-4 at the last of 4 steps.
        moved = (joined(network.parameters()) - before[role]).abs()
        assert moved.median().item() == pytest.approx(5e-5, rel=0.01)
        assert all(weight.grad is None for weight in network.parameters())


def test_the_costly_losses_and_the_discriminators_wait_for_their_steps(tiny_trainer, random_batch):
    trainer = tiny_trainer("casd", preset="improved", vgg_from=0.25, adversarial_from=0.5)
    batch, judges = random_batch(trainer.generator.blueprint, 3), trainer.networks["discriminators"]
    before, added, terms = joined(judges.parameters()), [], set()
    for step in range(3):
        assert torch.equal(joined(judges.parameters()), before)
        added.append(set(trainer.step(step, batch)) - terms)
        terms |= added[-1]
    assert not torch.equal(joined(judges.parameters()), before)
    assert added == [
        {"generator", "l1", "attention"},
        {"lpips", "perceptual", "contextual"},
        {"adversarial", "style_discriminator", "pose_discriminator"},
    ]


def test_muon_takes_the_kernels_on_the_same_schedule(tiny_trainer, random_batch):
    trainer = tiny_trainer("pctnet", preset="improved", warmup_steps=0)
    kernel = trainer.generator.edge_attention.look[0].weight
    before = kernel.detach().clone()
    trainer.step(3, random_batch(trainer.generator.blueprint, 3))
    # Half of 0.03 at the last of 4 steps, in each direction.
    moved = torch.linalg.svdvals((kernel - before).flatten(1))
    assert moved.tolist() == pytest.approx([0.015] * 16, rel=0.35)


@pytest.mark.parametrize("job", JOBS)
def test_the_gradients_are_those_of_each_phases_whole_loss(tiny_trainer, random_batch, job):
    trainer, plain = tiny_trainer(job), tiny_trainer(job)
    batch = random_batch(plain.generator.blueprint, 3)
    found = trainer.accumulate(batch)

    generated, weights = plain.generator(batch), plain.objective.settings
    source, target = map(plain.generator.picture, (batch.source, batch.target))
    judges = list(
        zip(plain.objective.discriminators.values(), (source, generated.pose), strict=True)
    )
    groups = plain.objective(batch, generated, target)
    total = sum(getattr(weights, name) * term for group in groups for name, term in group.items())
    for judge, condition in judges:
        total += weights.adversarial * (judge(generated.image, condition) - 1).square().mean() / 2
    total.backward(inputs=list(trainable(plain.generator).values()))
    for judge, condition in judges:
        real, fake = judge(target, condition), judge(generated.image.detach(), condition)
        (weights.adversarial * ((real - 1).square().mean() + fake.square().mean()) / 2).backward()
    torch.testing.assert_close(found["generator"], total)
    assert_same_gradients(trainer, plain, 1e-3)


# PCT-Net is left out: its batch norms span a micro-batch.
@pytest.mark.parametrize("job", ["casd", "isnet"])
def test_uneven_micro_batches_give_the_gradients_of_one_batch(tiny_trainer, random_batch, job):
    split, whole = tiny_trainer(job, micro_batch=2), tiny_trainer(job)
    batch = random_batch(whole.generator.blueprint, 3)
    torch.testing.assert_close(split.accumulate(batch), whole.accumulate(batch))
    assert_same_gradients(split, whole, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("job", "pairs"), [("casd", 16), ("pctnet", 5), ("isnet", 3)])
def test_a_step_at_the_papers_size_and_settings(seeded_backbones, random_batch, job, pairs):
    torch.manual_seed(0)
    settings = make_settings({"compute": {"micro_batch": 1}})
    blueprint, phase = settings.blueprint(job), settings.phase(job)
    assert (phase.training.batch, blueprint.inputs.size[0]) == (pairs, 256)
    generator = build_generator(blueprint, seeded_backbones)
    initialise(generator, phase.training.initialisation)
    objective = build_objective(generator, phase, settings.backbones.vgg, seeded_backbones)
    # A batch is these same passes, one pair at a time, so two of them stand for it.
    device, micro_batch = choose_device("cpu"), settings.compute.micro_batch
    trainer = Trainer(generator, objective, phase.training, device, micro_batch=micro_batch)
    weights = dict(generator.named_parameters()) | dict(objective.named_parameters())
    before = {name: weight.detach().clone() for name, weight in weights.items()}

    losses = trainer.step(0, random_batch(blueprint, 2))
    assert all(0 < loss < torch.inf for loss in losses.values()), losses
    assert {name for name, weight in phase.losses if weight} - set(losses) == {"contextual_centre"}
    # What lies behind CASD's gates, which start at 0, has no gradient in the first step.
    gated = re.compile(r"casd_blocks\.\d\.(style_value|value|feed_forward)\.")
    for name, weight in weights.items():
        assert weight.isfinite().all(), name
        if weight.ndim > 1:
            learns = weight.requires_grad and not gated.match(name)
            assert torch.equal(weight, before[name]) != learns, name


@pytest.mark.gpu
@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("job", JOBS)
class TestOnCuda:
    def test_a_step_never_waits_for_the_device(self, tiny_trainer, random_batch, job, preset):
        trainer = tiny_trainer(job, choose_device("cuda"), micro_batch=2, preset=preset)
        replay(trainer)
        batch = random_batch(trainer.generator.blueprint, 3)
        for step in range(PLAIN_CALLS + 1):  # fills the caches, and records the graph
            trainer.step(step, batch)
        torch.cuda.set_sync_debug_mode("error")
        try:
            losses = trainer.step(3, batch)
            trainer.update.function(batch.to(trainer.device.place))  # as several workers run it
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert all(loss.is_cuda and loss.isfinite() for loss in losses.values())

    def test_it_agrees_with_the_cpu(self, tiny_trainer, random_batch, job, preset):
        cuda = tiny_trainer(job, choose_device("cuda", "fp32"), preset=preset)
        cpu = tiny_trainer(job, preset=preset)
        batch = random_batch(cpu.generator.blueprint, 3)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found = cuda.accumulate(batch.to(cuda.device.place))
        expected = cpu.accumulate(batch)
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=0, check_device=False)
        # Rounding flips ReLU and L1 kinks, which moves gradients far more than losses.
        assert_same_gradients(cuda, cpu, 2e-2)

    def test_a_replayed_step_is_the_plain_one(self, tiny_trainer, random_batch, job, preset):
        device = choose_device("cuda", "fp32")
        replayed, plain = (tiny_trainer(job, device, preset=preset, dropout=0.5) for _ in range(2))
        replay(replayed)
        batches = random_batch(plain.generator.blueprint, 12)
        for _ in range(PLAIN_CALLS + 1):
            replayed.step(0, batches.rows(slice(3)))
        plain.step(0, batches.rows(slice(3)))
        for step in (1, 3):  # new pairs, new dropout and a new learning rate
            for ours, theirs in zip(*map(state_of, (replayed, plain)), strict=True):
                theirs.copy_(ours)
            before, batch = joined(plain.weights), batches.rows(slice(3 * step, 3 * step + 3))
            found, expected = (trainer.step(step, batch) for trainer in (replayed, plain))
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=0)
            moved, wanted = (joined(trainer.weights) - before for trainer in (replayed, plain))
            assert (moved - wanted).norm() < 2e-2 * wanted.norm()

        before, batch = joined(replayed.weights), batches.rows(slice(3))
        replayed.objective.image_losses[0].network[0].mean.fill_(torch.nan)
        replayed.step(3, batch)
        assert replayed.skipped
        assert torch.equal(joined(replayed.weights), before)


def replay(trainer):
    """As a compiled trainer does, without the minutes of compiling."""
    for optimiser in trainer.optimisers:
        optimiser.param_groups[0]["capturable"] = True
    trainer.update = Replayed(trainer.update)


def state_of(trainer):
    adam = [optimiser.state.values() for optimiser in trainer.optimisers]
    moments = [part for states in adam for state in states for part in state.values()]
    return [*moments, *(t for n in trainer.networks.values() for t in n.state_dict().values())]


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["paper", "improved"])
@pytest.mark.parametrize("job", JOBS)
def test_a_compiled_step_on_cuda_is_the_plain_one(tiny_trainer, random_batch, job, preset):
    device = choose_device("cuda", "fp32")
    compiled, plain = (tiny_trainer(job, device, None, preset, on) for on in (True, False))
    batch = random_batch(plain.generator.blueprint, 3).to(device.place)
    found, expected = compiled.accumulate(batch), plain.accumulate(batch)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=0)
    assert_same_gradients(compiled, plain, 2e-2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "preset"),
    [("casd", "paper"), ("casd", "released"), ("isnet", "released"), ("pctnet", "improved")],
)
def test_the_marked_parts_trace_whole_and_compute_the_plain_step(
    tiny_trainer, random_batch, monkeypatch, job, preset
):
    # Without generating code, which takes a CPU minutes.
    trace = partial(torch.compile, backend="eager", fullgraph=True, dynamic=False)
    traced = []
    monkeypatch.setattr(torch, "compile", lambda part, **_: traced.append(part) or trace(part))
    fusion.compiled.cache_clear()
    compiled, plain = (tiny_trainer(job, preset=preset, compiled=on) for on in (True, False))
    batch = random_batch(plain.generator.blueprint, 3)
    found, expected = compiled.accumulate(batch), plain.accumulate(batch)
    fusion.compiled.cache_clear()
    assert len(traced) > 5
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=0)
    assert_same_gradients(compiled, plain, 2e-2)
