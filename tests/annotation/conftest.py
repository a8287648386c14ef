from types import SimpleNamespace

import pytest

from pipeline.annotation.folder import load_annotator
from pipeline.annotation.stage import write_annotator
from pipeline.config import layout
from pipeline.config.params import make_settings
from pipeline.data.mannequins import write_mannequins
from pipeline.data.photo_layer import write_photos
from pipeline.nn.weights import store_weights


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
