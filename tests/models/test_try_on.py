"""With source attention, which copies before any training."""

from itertools import permutations

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from pipeline.body import REGIONS
from pipeline.data.mannequins.camera import shoot
from pipeline.data.mannequins.outfit import random_outfit
from pipeline.data.mannequins.skeleton import random_skeleton
from pipeline.data.parsing import merge_regions
from pipeline.data.people import Person, make_batch
from pipeline.models.casd.try_on import Dress, Lender

SIZE = [64, 48]
MEASURED = {"upper": "upper_clothes", "lower": "pants", "head": "face"}
SHADES = 30, 130, 230


def mannequin(number):
    """In a pose and a cut of its own, with one grey for all of it."""
    random = np.random.default_rng(number)
    shot = shoot(random, random_skeleton(random, "front"), random_outfit(random), SIZE)
    regions = merge_regions(Image.fromarray(shot.parsing), "lip")
    image = np.where(regions > 0, SHADES[number], 255).astype(np.uint8)[..., None].repeat(3, 2)
    joints = np.where(shot.keypoints < 0, np.nan, shot.keypoints).astype(np.float32)
    return Person(image, joints, regions=regions)


@pytest.fixture(scope="module")
def dressed(tiny_settings, seeded_generator):
    settings = tiny_settings(preset="improved", casd={"inputs": {"size": SIZE}})
    generator = seeded_generator(settings.blueprint("casd")).eval().requires_grad_(False)
    # Neither paint nor shading, and attention by nearness alone.
    attention = generator.source_attention
    attention.query.weight.zero_()
    attention.retouch[-1].weight.zero_()
    attention.retouch[-1].bias[-1] = -20
    sources, lenders = zip(*permutations(map(mannequin, range(3)), 2), strict=True)
    batch, others = (make_batch(people, people, [[0]] * 6) for people in (sources, lenders))
    lender = Lender(others.source, generator.encode(others.source))

    def draw(parts, blend=1.0):
        dress = Dress(dict.fromkeys(parts, lender), blend) if parts else None
        return generator.draw(generator.encode(batch.source), batch, dress).image

    return batch.source.regions.numpy(), draw


@pytest.mark.parametrize("parts", [["upper"], ["lower"], ["head"], ["upper", "lower"]], ids=str)
def test_a_part_is_copied_from_the_lender_and_the_rest_from_the_source(dressed, parts):
    regions, draw = dressed
    greys = (draw(parts)[:, 0].numpy() + 1) * 127.5
    for grey, labels, (own, lent) in zip(greys, regions, permutations(SHADES, 2), strict=True):
        for part, region in MEASURED.items():
            inside = ndimage.binary_erosion(labels == REGIONS.index(region))
            # Its top third, which shorts cover too. A dress leaves no pants.
            if len(top := grey[inside][: inside.sum() // 3]):
                wanted = lent if part in parts else own
                assert np.median(top) == pytest.approx(wanted, abs=25), part


def test_a_blend_starts_at_the_source_and_lies_between(dressed):
    _, draw = dressed
    none, half, whole = (draw(["upper"], blend) for blend in (0, 0.5, 1))
    assert torch.equal(none, draw([]))
    for end in (none, whole):
        assert 0.3 < (half - end).abs().sum() / (whole - none).abs().sum() < 0.7
