"""What the benchmark runs on. Nothing is downloaded."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache

import torch
from torch import Tensor

from pipeline.batch import NOISE_LENGTH, Batch, People
from pipeline.body import JOINTS, REGIONS
from pipeline.config.data import MANNEQUINS
from pipeline.config.layout import Places
from pipeline.config.networks import Blueprint
from pipeline.config.settings import Settings
from pipeline.data.edge_layer import write_edges
from pipeline.data.label_layers import write_parsing, write_poses
from pipeline.data.mannequins import write_mannequins
from pipeline.data.photo_layer import write_photos
from pipeline.models.base import Generator, build_generator
from pipeline.nn.backbones import Backbone
from pipeline.nn.layers import initialise

OUTFITS, VIEWS = 32, 4
STAGES = {
    "shard": lambda settings, places: write_photos(settings.data, places),
    "pose": lambda settings, places: write_poses(settings.data, places),
    "edges": lambda settings, places: write_edges(settings.scagan.inputs, settings.edges, places),
    "parsing": lambda settings, places: write_parsing(settings.data, places),
}


@cache
def seeded_backbones(name: str) -> dict[str, Tensor]:
    """A `WeightSource` whose signal neither dies nor grows on its way through."""
    with torch.device("meta"):
        backbone = Backbone(name, ["relu5" if name == "alexnet" else "relu5_4"], None)
    random = torch.Generator().manual_seed(0)
    return {
        key: torch.randn(blank.shape, generator=random)
        * ((2 / blank[0].numel()) ** 0.5 if blank.ndim > 1 else 0.05)
        for key, blank in backbone.state_dict().items()
    }


def seeded_generator(blueprint: Blueprint) -> Generator:
    """With no gate at 0, so that every part reaches the output."""
    torch.manual_seed(0)
    generator = build_generator(blueprint, seeded_backbones)
    initialise(generator, "fan_in")
    for name, weight in generator.named_parameters():
        if name.endswith(("_gate", ".rho")):
            torch.nn.init.constant_(weight, 0.5)
    return generator


def random_batch(blueprint: Blueprint, pairs: int) -> Batch:
    """Pairs of noise, with every kind of annotation and one missing joint.

    Each region reaches all over the photo, which is the slowest case for CASD's masked encoder.
    """
    random, (height, width) = torch.Generator().manual_seed(0), blueprint.inputs.size

    def below(limit: int, *channels: int) -> Tensor:
        shape = pairs, height, width, *channels
        return torch.randint(limit, shape, generator=random, dtype=torch.uint8)

    def people() -> People:
        joints = torch.rand(pairs, JOINTS, 2, generator=random)
        joints *= torch.tensor([width - 1, height - 1])
        joints[:, 4] = torch.nan
        return People(below(256, 3), joints, below(256, 1), below(len(REGIONS)))

    return Batch(people(), people(), torch.randn(pairs, NOISE_LENGTH, generator=random))


@contextmanager
def stored_mannequins(settings: Settings) -> Iterator[Places]:
    """A temporary workspace with every layer of OUTFITS × VIEWS photos."""
    with tempfile.TemporaryDirectory(prefix="posewright-") as root, redirect_stdout(io.StringIO()):
        write_mannequins(
            f"{root}/{MANNEQUINS}",
            train_outfits=OUTFITS - 1,
            test_outfits=1,
            views=VIEWS,
            size=settings.mannequins.size,
            seed=0,
        )
        places = Places(root, root)
        for write in STAGES.values():
            write(settings, places)
        yield places
