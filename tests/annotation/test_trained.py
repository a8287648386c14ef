"""Our own back end, really trained, on mannequins that it has not seen."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data as pictures

from pipeline.annotation.filling import Filler
from pipeline.annotation.finding import find_person, look_for_person
from pipeline.annotation.folder import holds_annotator, load_annotator, read_config
from pipeline.annotation.stage import write_annotator
from pipeline.config.layout import Places
from pipeline.config.params import make_settings
from pipeline.data.label_layers import SuppliedLabels, write_parsing, write_poses
from pipeline.data.photo_layer import write_photos
from pipeline.data.shards import Layer
from pipeline.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("annotator")]


@pytest.fixture(scope="module")
def unseen(taught):
    return SuppliedLabels(taught.settings.data, taught.places, "test")


def share_near(found, known, height):
    return np.mean(np.hypot(*(found - known)[~np.isnan(known[:, 0])].T) <= height / 10)


def test_the_stage_reports_what_the_saved_annotator_achieves(taught, unseen):
    keys = range(len(unseen.photos))
    seen = taught.annotator.annotate([unseen.photos.image(key) for key in keys])
    found, known = np.vstack([s.joints for s in seen]), np.vstack(list(map(unseen.joints, keys)))
    same = [np.equal(seen[k].regions.resize((96, 128), 0), unseen.regions(k)) for k in keys]
    scores = read_config(taught.folder)["scores"]["test"]
    assert scores["pck"] == pytest.approx(share_near(found, known, 128))
    assert scores["pixel_accuracy"] == pytest.approx(np.mean(same))
    assert scores["pck"] > 0.85
    assert scores["pixel_accuracy"] > 0.9


def test_the_largest_of_two_is_found_in_a_landscape(taught, unseen):
    photo = Image.fromarray(pictures.rocket())
    for key, scale, corner in ((0, 2, (400, 150)), (2, 1.3, (40, 250))):
        size = round(96 * scale), round(128 * scale)
        outline = unseen.regions(key).point(lambda region: 255 * (region > 0)).resize(size)
        photo.paste(unseen.photos.image(key).resize(size), corner, outline)
    found = find_person(taught.annotator, photo)
    assert found.people == 2
    known = found.placement.joints(2 * unseen.joints(0) + (400, 150))
    assert share_near(found.joints, known, found.image.height) > 0.8


def test_a_cat_is_no_person(taught, monkeypatch):
    monkeypatch.setattr("pipeline.annotation.trained._FAR_PATCHES", 100)  # for time
    assert not look_for_person(taught.annotator, Image.fromarray(pictures.chelsea()))


@pytest.fixture
def bare(taught, tmp_path):
    """A workspace whose data set has photos and pairs, and no label."""
    root, places = tmp_path / "photos", Places(str(tmp_path), str(tmp_path))
    for split in ("train", "test"):
        (root / split).mkdir(parents=True)
        pairs = (taught.mannequins / f"fasion-resize-pairs-{split}.csv").read_text().split()[:3]
        (root / f"fasion-resize-pairs-{split}.csv").write_text("\n".join(pairs))
        for name in pairs[1].split(","):
            shutil.copy(taught.mannequins / split / name, root / split)
    data = {"path": str(root), "validation": 0}
    write_photos(make_settings({"data": data}).data, places, annotated=True)
    return places, lambda **annotator: make_settings({"data": data, "annotator": annotator})


def test_a_set_with_no_labels_is_annotated_by_an_earlier_annotator(taught, unseen, bare):
    places, settings_with = bare
    settings = settings_with(folder=str(taught.folder))
    write_annotator(settings, places)
    filler = Filler.in_workspace(settings, places)
    write_poses(settings.data, places, annotate=filler.joints)
    write_parsing(settings.data, places, annotate=filler.regions)
    poses, maps = (Layer(places.input("data"), layer, "test") for layer in ("pose", "parsing"))
    assert poses.manifest["annotated"] == maps.manifest["annotated"] == 4
    assert share_near(np.array(json.loads(poses.read(0)), float), unseen.joints(0), 128) > 0.8


def test_a_set_with_no_labels_cannot_teach(bare):
    places, settings_with = bare
    with pytest.raises(UserError, match=r"No training photo .* annotator\.folder"):
        write_annotator(settings_with(backend="dinov2"), places)


def test_photos_with_labels_never_reach_the_annotator(taught):
    filler = Filler("/no/such/annotator", "cpu")
    write_poses(taught.settings.data, taught.places, annotate=filler.joints)
    write_parsing(taught.settings.data, taught.places, annotate=filler.regions)
    assert Layer(taught.places.input("data"), "parsing", "test").manifest["annotated"] == 0


def test_the_same_settings_give_the_same_bytes(taught, tmp_path):
    tiny = {"backend": "dinov2", "height": 56, "samples": 8, "steps": 2}
    for name in "ab":
        places = Places(taught.places.inputs, str(tmp_path / name))
        write_annotator(make_settings({"annotator": tiny}), places)
    first, second = (f.read_bytes() for f in tmp_path.glob("?/models/annotator/head.*"))
    assert first == second


def test_a_folder_that_holds_none_says_why(taught, tmp_path):
    def refused(folder, message):
        with pytest.raises(UserError, match=message):
            load_annotator(folder)

    assert not holds_annotator(tmp_path)
    refused(tmp_path, "is not an annotator's folder")
    write_annotator(make_settings({}), Places(outputs=str(tmp_path)))
    folder = tmp_path / "models/annotator"
    assert not holds_annotator(folder)
    refused(folder, "annotator.backend: none")
    config = read_config(taught.folder)
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    refused(folder, "format version 2")
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(taught.folder / "head.safetensors", folder / "dinov2.safetensors")
    refused(folder, "is damaged")
