from itertools import permutations

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.body import REGIONS
from pipeline.data.mannequins.camera import shoot
from pipeline.data.mannequins.outfit import random_outfit
from pipeline.data.mannequins.skeleton import random_skeleton
from pipeline.data.parsing import merge_regions
from pipeline.data.people import Person, make_batch
from pipeline.errors import UserError
from pipeline.inference.model import Model
from pipeline.inference.subjects import Finder
from pipeline.models.casd.objective import attention_cross_entropy
from pipeline.nn.device import choose_device

# Hair is too few pixels at this size, so the face stands for the head.
MEASURED = {"upper": "upper_clothes", "lower": "pants", "head": "face"}
STEPS = 250
REGION_WEIGHTS = torch.tensor([0.05, 1.5, 2, 0, 8, 1.5, 1, 1])


def mannequin(number):
    """All stand alike, which leaves a short training only the colours to learn."""
    same, outfit = np.random.default_rng(0), random_outfit(np.random.default_rng(number))
    shot = shoot(same, random_skeleton(same, "front"), outfit, (32, 24))
    joints = np.where(shot.keypoints < 0, np.nan, shot.keypoints).astype(np.float32)
    regions = merge_regions(Image.fromarray(shot.parsing), "lip")
    return Person(np.asarray(shot.photo), joints, regions=regions)


@pytest.fixture(scope="module")
def trained(tiny_settings, seeded_generator):
    """A small CASD, taught to redraw mannequins that get random colours at every step."""
    network = {"width": 12, "style_width": 8, "style_stages": 1, "attention_blocks": 1}
    settings = tiny_settings(casd={"network": network, "inputs": {"joint_sigma": 10}})
    cpu, random = choose_device("cpu", "fp32"), np.random.default_rng(0)
    generator = cpu.hold(seeded_generator(settings.blueprint("casd")))
    # With the styles' way open from the start, so short a training does not learn to do without.
    starts = {"attention_gate": 3, "style_gate": 0, "feed_forward_gate": 0, "rho": 1}
    for name, weight in generator.named_parameters():
        if (start := starts.get(name.rpartition(".")[2])) is not None:
            torch.nn.init.constant_(weight, start)
    people = list(map(mannequin, range(40)))
    optimiser = torch.optim.Adam(generator.parameters(), betas=(0.8, 0.99), fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 10, 1, 2 - 2 * step / STEPS)
        painted = []
        for n in random.integers(len(people), size=4):
            palette = random.integers(256, size=(len(REGIONS), 3), dtype=np.uint8)
            palette[0] = 245
            painted.append(people[n]._replace(image=palette[people[n].regions]))
        generated = generator(batch := make_batch(painted, painted, [[0]] * 4))
        error = generated.image - batch.target.photo()
        # Hue counts twice, and small regions count for more.
        error = error**2 + (error - error.mean(1, keepdim=True)) ** 2
        error = error * REGION_WEIGHTS[batch.target.regions.long()][:, None]
        (10 * error.mean() + attention_cross_entropy(generated, batch.target.regions)).backward()
        optimiser.step()
        optimiser.zero_grad()
    return Model(generator.eval(), cpu, Finder(None), "casd")


@pytest.fixture(scope="module")
def unseen(trained):
    return [
        trained.person(Image.fromarray(p.image), p.joints, Image.fromarray(p.regions), "regions")
        for p in map(mannequin, range(100, 108))
    ]


def colour(image, subject, region):
    return np.median(np.asarray(image)[np.asarray(subject.regions) == REGIONS.index(region)], 0)


@pytest.mark.slow
@pytest.mark.xdist_group("try-on")
@pytest.mark.parametrize("parts", [["upper"], ["lower"], ["head"], ["upper", "lower"]], ids=str)
def test_a_swapped_region_takes_the_references_colour_and_the_others_keep_theirs(
    trained, unseen, parts
):
    pairs = list(permutations(unseen, 2))
    outfits = [trained.dress(source, **dict.fromkeys(parts, other)) for source, other in pairs]
    results = list(trained.transfer_all((outfit, None) for outfit in outfits))
    for part, region in MEASURED.items():
        own, other = np.array([[colour(s.image, s, region) for s in p] for p in pairs]).swapaxes(
            0, 1
        )
        drawn = [colour(r.image, s, region) for r, (s, _) in zip(results, pairs, strict=True)]
        to_own, to_other, apart = np.linalg.norm([drawn - own, drawn - other, own - other], axis=2)
        right = (to_other < to_own if part in parts else to_own < to_other)[apart > 60]
        assert len(right) >= 20
        assert right.mean() >= 0.9, part


def test_a_blend_goes_from_the_source_to_the_reference(casd, photo):
    source, other = casd.person(photo()), casd.person(photo(colour="red"))
    none, half, whole = (
        np.array(casd.try_on(source, blend=blend, upper=other).image, int) for blend in (0, 0.5, 1)
    )
    assert np.array_equal(none, casd.transfer(source, None).image)
    assert 0 < np.abs(half - none).mean() < np.abs(whole - none).mean()
    assert 0 < np.abs(half - whole).mean() < np.abs(whole - none).mean()


@pytest.mark.parametrize(
    ("name", "parts", "blend", "message"),
    [
        ("scagan", ["upper"], 1, "SCA-GAN cannot try on clothes"),
        ("casd", ["lower"], 1, "shows no trousers or skirt"),
        ("casd", ["hat"], 1, "one of upper, lower, head, not 'hat'"),
        ("casd", [], 1, "needs a part"),
        ("casd", ["upper"], float("nan"), "from 0 to 1"),
    ],
)
def test_a_try_on_that_cannot_be_is_refused(models, photo, name, parts, blend, message):
    with pytest.raises(UserError, match=message):
        models[name].try_on(photo(), blend=blend, **dict.fromkeys(parts, photo()))
