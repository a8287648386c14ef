import numpy as np
import pytest
from PIL import Image

from pipeline.annotation.interface import Annotation
from pipeline.config.data import Data
from pipeline.config.layout import Places
from pipeline.data.label_layers import SuppliedLabels, write_poses
from pipeline.data.mannequins import write_mannequins
from pipeline.data.photo_layer import write_photos
from pipeline.evaluation.pose_accuracy import PoseJudge


def test_pck_counts_the_targets_joints_within_a_tenth_of_its_height(tmp_path):
    places, data = Places(str(tmp_path), str(tmp_path)), Data(validation=0)
    sizes = {"train_outfits": 2, "test_outfits": 1, "views": 2, "size": (80, 60)}
    write_mannequins(tmp_path / data.path, **sizes, seed=0)
    write_photos(data, places)
    write_poses(data, places)
    known = SuppliedLabels(data, places, "test").joints(0)
    present = np.flatnonzero(~np.isnan(known[:, 0]))
    found = np.nan_to_num(known)  # a joint that the target lacks does not count
    found[present[:3]] += (7.9, 0), (8.1, 0), (np.nan, np.nan)
    shown = []

    class Annotator:
        def annotate(self, photos):
            shown.extend(photo.size for photo in photos)
            return [Annotation((found + 0.5) / 2 - 0.5, None, []) for _ in photos]

    stretched = Image.new("RGB", (40, 40))
    tally = PoseJudge(Annotator(), places.input("data")).tally([stretched] * 2, [0, 0], [5, 6])
    assert tally.per_image["pck"] == pytest.approx(dict.fromkeys((5, 6), 1 - 2 / len(present)))
    assert shown == [(30, 40)]
