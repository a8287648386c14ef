import os
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from pipeline.annotation.folder import load_annotator
from pipeline.annotation.stage import write_annotator
from pipeline.benchmark import inputs
from pipeline.config import layout
from pipeline.config.params import make_settings
from pipeline.config.presets import overlay
from pipeline.data.mannequins import write_mannequins
from pipeline.data.photo_layer import write_photos
from pipeline.models.folder import save_model
from pipeline.nn.weights import store_weights

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent

TINY_PHASE = {
    "discriminator": {"width": 2, "blocks": 1},
    "training": {"steps": 4, "batch": 3, "initialisation": "fan_in"},
}
TINY = {
    "backbones": {"vgg": "vgg16"},
    "casd": TINY_PHASE
    | {
        "inputs": {"size": [32, 24]},
        "network": {
            "width": 4,
            "style_width": 2,
            "style_stages": 2,
            "adain_blocks": 1,
            "afn_blocks": 1,
        },
    },
    "scagan": {"inputs": {"size": [32, 24]}},
    "pctnet": TINY_PHASE | {"network": {"width": 4, "blocks": 1}},
    "isnet": TINY_PHASE
    | {"network": {"width": 2, "spade_width": 4, "downsamplings": 3, "upsamplings": 2}},
}


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def shared():
    """Reference outputs and real photos, which may not be redistributed."""
    folder = Path(os.environ.get("POSEWRIGHT_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no reference material at {folder}; set POSEWRIGHT_SHARED")
    return folder


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """The real VGG16, Inception v3 and DINOv2, downloaded once into the user's cache."""
    return store_weights(
        ["vgg16", "inception_v3", "dinov2"], tmp_path_factory.mktemp("weights"), {}
    )


@pytest.fixture
def packaged_lpips(monkeypatch):
    """The `lpips` package's module. torch reads that package's heads only if told to trust them."""
    from lpips import LPIPS

    def build(net):
        with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
            patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
            return LPIPS(net=net, verbose=False)

    return build


@pytest.fixture(scope="session")
def seeded_backbones():
    return inputs.seeded_backbones


@pytest.fixture(scope="session")
def seeded_generator():
    return inputs.seeded_generator


@pytest.fixture(scope="session")
def random_batch():
    return inputs.random_batch


@pytest.fixture(scope="session")
def tiny_settings():
    """Makes settings for very narrow networks at 32×24, with any changes laid over them."""
    return lambda **changes: make_settings(overlay(TINY, changes))


@pytest.fixture(scope="session")
def seeded_model(seeded_generator, tmp_path_factory):
    """Writes a model folder for a blueprint, and returns its path."""

    def write(blueprint):
        folder = tmp_path_factory.mktemp(blueprint.model)
        save_model(folder, blueprint, seeded_generator(blueprint).state_dict(), {"run": "seeded"})
        return folder

    return write


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """A small annotator that was really trained, with its workspace and its mannequins."""
    root = tmp_path_factory.mktemp("taught")
    places, mannequins = layout.Places(str(root), str(root)), root / "data/mannequins"
    wanted = {"backend": "dinov2", "height": 112, "samples": 128, "steps": 200}
    settings = make_settings({"annotator": wanted, "data": {"validation": 0}})
    write_mannequins(mannequins, train_outfits=24, test_outfits=3, views=2, size=(128, 96), seed=0)
    write_photos(settings.data, places)
    store_weights(["dinov2"], root / layout.ANNOTATOR_WEIGHTS, {})
    write_annotator(settings, places)
    folder = root / layout.ANNOTATOR
    return SimpleNamespace(
        settings=settings,
        places=places,
        mannequins=mannequins,
        folder=folder,
        annotator=load_annotator(folder, "cpu"),
    )


@pytest.fixture
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = os.environ.get("POSEWRIGHT_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("no chromium on PATH; install it or set POSEWRIGHT_CHROMIUM")
    flags = "gpu", "quic", "background-networking", "component-update", "sync"
    with playwright.sync_playwright() as driver:
        arguments = [f"--disable-{flag}" for flag in flags]
        with driver.chromium.launch(executable_path=chromium, args=arguments) as launched:
            yield launched
