"""Each of the papers' nine ablations, as its sweep file sets it, changes what it claims to."""

from pathlib import Path

import pytest
import torch
from torch import nn

from pipeline.config.params import changed, make_settings
from pipeline.config.presets import PRESETS
from pipeline.config.sweep import read_sweep
from pipeline.models.base import build_objective
from pipeline.nn.layers import InstanceNorm

SWEEPS = Path(__file__).parents[2] / "sweeps"
VARIANTS = {
    (job, name): changes
    for job, sweep in (("casd", "casd"), ("isnet", "scagan"))
    for name, changes in read_sweep(SWEEPS / f"{sweep}.yaml").variants.items()
}


@pytest.fixture
def settings_of(tiny_settings):
    def make(job, name, preset="paper"):
        written = tiny_settings(preset=preset).model_dump(mode="json")
        return make_settings(changed(written, VARIANTS[job, name]))

    return make


@pytest.fixture
def build(settings_of, seeded_generator):
    return lambda job, name: seeded_generator(settings_of(job, name).blueprint(job)).eval()


@pytest.fixture
def batch(tiny_settings, random_batch):
    return random_batch(tiny_settings().blueprint("casd"), 2)


def reads(generator, batch, part):
    """Whether the image changes with this part of the source."""
    other = batch.source._replace(**{part: getattr(batch.source, part).flip(0)})
    return not torch.equal(generator(batch).image, generator(batch._replace(source=other)).image)


def test_the_sweeps_hold_nine_ablations():
    assert sum(map(bool, VARIANTS.values())) == 9


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("job", "name"), VARIANTS)
def test_every_weight_gets_a_gradient_as_ddp_needs(
    settings_of, seeded_generator, batch, job, name, preset
):
    generator = seeded_generator(settings_of(job, name, preset).blueprint(job))
    generator(batch).image.sum().backward()
    weights = generator.named_parameters()
    assert not [key for key, weight in weights if weight.requires_grad and weight.grad is None]


@pytest.mark.parametrize(("name", "mixes"), [("full model", True), ("w/o self-attention", False)])
def test_without_self_attention_a_regions_key_and_value_are_its_own(build, name, mixes):
    block = build("casd", name).casd_blocks[0]
    nn.init.zeros_(block.style_norm.rho)  # which leaves attention as the only way between regions
    features, pose, styles = torch.randn(1, 5, 16), torch.randn(1, 5, 16), torch.randn(1, 8, 16)
    other = torch.cat([styles[:, :7], -styles[:, 7:]], dim=1)
    first, second = (block(features, codes, pose)[1][..., :7] for codes in (styles, other))
    assert torch.equal(first, second) != mixes


@pytest.mark.parametrize(("name", "follows"), [("full model", True), ("w/o AM_p", False)])
def test_without_am_p_the_pose_adds_nothing_to_the_attention_matrix(build, name, follows):
    block = build("casd", name).casd_blocks[0]
    features, styles = torch.randn(1, 5, 16), torch.randn(1, 8, 16)
    first, second = (block(features, styles, torch.randn(1, 5, 16))[1] for _ in range(2))
    assert torch.equal(first, second) != follows


def test_without_amce_only_that_term_goes(settings_of, build, seeded_backbones, batch):
    def terms(name):
        generator, phase = build("casd", name), settings_of("casd", name).casd
        objective = build_objective(generator, phase, "vgg16", seeded_backbones)
        groups = objective(batch, generator(batch), batch.target.photo())
        return {name: term for group in groups for name, term in group.items()}

    full = terms("full model")
    assert full.pop("attention") > 0
    torch.testing.assert_close(terms("w/o AMCE"), full)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("full model", {"image", "joints", "edges"}),
        ("semantic content", {"image", "joints", "regions"}),
        ("w/o prior transfer", {"image", "edges"}),
        ("w/o content branch", {"image"}),
        ("SPADE ResBlk", {"image", "joints", "edges"}),
    ],
)
def test_what_scagan_reads_of_the_source(build, batch, name, parts):
    generator = build("isnet", name)
    assert {part for part in batch.source._fields if reads(generator, batch, part)} == parts


def test_semantic_content_trains_pctnet_on_the_targets_regions(
    settings_of, seeded_generator, batch
):
    generator = seeded_generator(settings_of("isnet", "semantic content").blueprint("pctnet"))
    target = generator.picture(batch.target)
    assert target.shape == generator(batch).image.shape
    pairs = torch.cat([batch.target.regions[:, None], target], dim=1).movedim(1, -1).flatten(0, 2)
    assert len(pairs.unique(dim=0)) == len(pairs[:, 1:].unique(dim=0)) == 8


def test_without_prior_transfer_the_sources_own_edges_are_the_content(build, batch):
    assert torch.equal(build("isnet", "w/o prior transfer")(batch).edges, batch.source.lines())


@pytest.mark.parametrize(("name", "styled"), [("full model", True), ("SPADE ResBlk", False)])
def test_a_spade_block_is_residual_and_takes_no_style(build, name, styled):
    block = build("isnet", name).decoder.blocks[2]
    x, edges, pose = (torch.randn(1, channels, 16, 12) for channels in (4, 1, 18))
    first, second = (block(x, torch.randn(1, 16, 4, 3), edges, pose) for _ in range(2))
    assert torch.equal(first, second) != styled
    for weight in block.parameters():
        nn.init.zeros_(weight)
    assert torch.equal(block(x, torch.randn(1, 16, 4, 3), edges, pose), x) != styled


@pytest.mark.parametrize(
    ("name", "norm", "sees_batch", "sees_contrast"),
    [
        ("full model", None, False, True),
        ("batch-norm encoder", nn.BatchNorm2d, True, True),
        ("instance-norm encoder", InstanceNorm, False, False),
    ],
)
def test_the_encoders_norm(build, batch, name, norm, sees_batch, sees_contrast):
    encoder, photos = build("isnet", name).style_encoder.train(), batch.source.photo()
    kinds = [type(module) for module in encoder.modules() if "Norm" in type(module).__name__]
    assert kinds == [norm] * (12 if norm else 0)
    plain, stronger = encoder(photos), encoder(photos * torch.tensor([1, 3]).view(2, 1, 1, 1))
    changes = ((plain - stronger).flatten(1).abs().amax(dim=1) > 0.01).tolist()
    assert changes == [sees_batch, sees_contrast]
