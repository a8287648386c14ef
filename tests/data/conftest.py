import shutil
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from pipeline.config.layout import Places
from pipeline.config.params import make_settings
from pipeline.config.settings import Settings
from pipeline.data.edge_layer import write_edges
from pipeline.data.label_layers import write_parsing, write_poses
from pipeline.data.photo_layer import write_photos


class Stored(NamedTuple):
    settings: Settings
    data: str


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    """A data set of red squares, labelled as upper clothes, each with the nose at its centre.

    It has 8 training and 2 test outfits, each a ring of 3 photos that are 48 wide and 64 high.
    """
    root = tmp_path_factory.mktemp("squares")
    centres = iter(
        np.random.default_rng(0).permutation(list(product(range(14, 34), range(22, 42))))
    )
    (root / "semantic_merge3").mkdir()
    for folder, outfits in (("train", "abcdefgh"), ("test", "yz")):
        (root / folder).mkdir()
        pairs, rows = ["from,to"], ["name:keypoints_y:keypoints_x"]
        for outfit in outfits:
            for view in range(3):
                name, (x, y) = f"{outfit}{view}", next(centres).tolist()
                labels = np.zeros((64, 48), np.uint8)
                labels[y - 6 : y + 7, x - 6 : x + 7] = 5
                photo = np.where(labels[..., None], (255, 0, 0), 255).astype(np.uint8)
                Image.fromarray(photo).save(root / folder / f"{name}.jpg", subsampling=0)
                Image.fromarray(labels).save(root / "semantic_merge3" / f"{name}.png")
                rows.append(f"{name}.jpg:{[y] + [-1] * 17}:{[x] + [-1] * 17}")
                pairs.append(f"{name}.jpg,{outfit}{(view + 1) % 3}.jpg")
        for kind, lines in (("pairs", pairs), ("annotation", rows)):
            (root / f"fasion-resize-{kind}-{folder}.csv").write_text("\n".join(lines) + "\n")
    return root


@pytest.fixture
def editable(squares, tmp_path):
    return shutil.copytree(squares, tmp_path / "editable")


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Writes all four layers of a data set."""

    def store(root, fit="stretch", spread=map, **data):
        inputs = {"inputs": {"size": [48, 48], "fit": fit}}
        settings = make_settings(
            {
                "data": {"path": str(root), "validation": 0.25, "photos_per_shard": 5} | data,
                "casd": inputs,
                "scagan": inputs,
                "isnet": {"network": {"downsamplings": 3, "upsamplings": 3}},
            }
        )
        folder = str(tmp_path_factory.mktemp("stored"))
        places = Places(folder, folder)
        for write in (write_photos, write_poses, write_parsing):
            write(settings.data, places, spread)
        write_edges(settings.scagan.inputs, settings.edges, places, spread)
        return Stored(settings, f"{folder}/data")

    return store


@pytest.fixture(scope="session")
def stored(store, squares):
    return store(squares)
