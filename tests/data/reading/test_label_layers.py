import io
import json

import numpy as np
import pytest
from PIL import Image

from pipeline.config.layout import Places
from pipeline.data.label_layers import SuppliedLabels, write_parsing, write_poses
from pipeline.data.parsing import merge_regions
from pipeline.data.photo_layer import write_photos
from pipeline.data.shards import Layer, data_hash
from pipeline.errors import UserError


@pytest.fixture
def places(tmp_path):
    return Places(str(tmp_path), str(tmp_path))


def centres(photos):
    return [np.tile(np.subtract(photo.size, 1) / 2, (18, 1)) for photo in photos]


def all_arms(photos):
    return [np.full(photo.size[::-1], 6) for photo in photos]


def test_an_annotator_labels_only_the_photos_that_came_without(folder, places):
    bare, *labelled = folder.shots
    folder.photos("{s.split}/{s.outfit}/{s.view}.jpg")
    folder.shots = labelled
    folder.maps("parsing/{s.outfit}/{s.view}.png")
    folder.joints("keypoints.csv", "{s.outfit}/{s.view}.jpg")
    settings, data = folder.settings(shorter_side=88), places.input("data")
    write_photos(settings, places, annotated=True)
    write_poses(settings, places, annotate=centres)
    write_parsing(settings, places, annotate=all_arms)

    supplied = SuppliedLabels(settings, places, "train")
    poses, maps = Layer(data, "pose", "train"), Layer(data, "parsing", "train")
    keys = {supplied.photos.path(key): key for key in range(9)}
    for shot in (bare, *labelled[:8]):
        key = keys[f"train/{shot.outfit}/{shot.view}.jpg"]
        joints = np.nan_to_num(np.array(json.loads(poses.read(key)), float), nan=-1)
        regions = merge_regions(Image.open(io.BytesIO(maps.read(key))), maps.manifest["scheme"])
        own = merge_regions(Image.fromarray(shot.labels[1::2, 1::2]), "lip")
        np.testing.assert_equal(joints, [[87.5, 127.5]] * 18 if shot is bare else shot.joints)
        np.testing.assert_equal(regions, np.full((128, 88), 6) if shot is bare else own)
        assert (supplied.joints(key) is None) == (supplied.regions(key) is None) == (shot is bare)


def test_photos_without_labels_need_an_annotator_that_sees_them(folder, places):
    folder.photos("{s.outfit}/{s.view}.jpg")
    settings = folder.settings()
    with pytest.raises(UserError, match=r"No photo has joints.* annotator\.backend"):
        write_photos(settings, places)
    write_photos(settings, places, annotated=True)
    with pytest.raises(UserError, match=r"12 photos .* no parsing map.* annotator\.backend"):
        write_parsing(settings, places)
    with pytest.raises(UserError, match=r"finds no person(?s:.*) 1/1\.jpg"):
        write_poses(settings, places, annotate=lambda own: np.full((len(own), 18, 2), np.nan))


def test_the_same_labels_under_another_scheme_are_other_data(folder, places):
    hashes = set()
    for scheme in ("lip", "cihp"):
        for write in (write_photos, write_parsing):
            write(folder.patn().settings(labels=scheme), places)
        hashes.add(data_hash(places.input("data"), ["parsing"], "train"))
    assert len(hashes) == 2
