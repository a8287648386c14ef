import io
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from pipeline.config.params import make_settings
from pipeline.data.mannequins import write_mannequins
from pipeline.data.reading.data_set import read_data_set
from pipeline.data.reading.keypoints import read_poses


class Shot(NamedTuple):
    outfit: int
    view: int
    split: str
    photo: bytes
    joints: np.ndarray  # with -1 for a missing one
    labels: np.ndarray  # LIP's

    @property
    def flat(self):
        return f"fashionWOMENTees_Tanksid{self.outfit:08d}01_{self.view}front"

    @property
    def raw(self):
        return f"WOMEN/Tees_Tanks/id_{self.outfit:08d}/01_{self.view}_front"


class Folder:
    """Writes a data set's files, and reads them back."""

    def __init__(self, root, shots):
        self.root, self.shots = root, shots

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray) and file.suffix == ".npy":
            np.save(file, content)
        elif isinstance(content, np.ndarray):
            Image.fromarray(content).save(file)
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)

    def each(self, path, content):
        """A file for every shot, which `path` calls `s`."""
        for shot in self.shots:
            self.put(path.format(s=shot), content(shot))

    def photos(self, path="{s.split}/{s.flat}.jpg"):
        self.each(path, lambda shot: shot.photo)

    def maps(self, path="semantic_merge3/{s.flat}.png", table=range(20)):
        self.each(path, lambda shot: np.array(table, np.uint8)[shot.labels])

    def table(self, path, header, rows):
        """One for each split, if `path` has a place for it."""
        for split in ("train", "test"):
            own = [shot for shot in self.shots if shot.split == split or "{}" not in path]
            self.put(path.format(split), "\n".join([*header, *rows(own), ""]))

    def pairs(
        self,
        path="fasion-resize-pairs-{}.csv",
        row="{a.flat}.jpg,{b.flat}.jpg",
        header=("from,to",),
    ):
        def rows(shots):
            return (row.format(a=a, b=b) for a, b in permutations(shots, 2) if a.outfit == b.outfit)

        self.table(path, header, rows)

    def joints(self, path="fasion-resize-annotation-{}.csv", name="{s.flat}.jpg", move=lambda j: j):
        def row(shot):
            x, y = np.where(shot.joints == -1, -1, move(shot.joints)).T.tolist()
            return f"{name.format(s=shot)}:{y}:{x}"

        self.table(path, ["name:keypoints_y:keypoints_x"], lambda shots: map(row, shots))

    def patn(self):
        for write in (self.photos, self.maps, self.pairs, self.joints):
            write()
        return self

    def settings(self, **data):
        return make_settings({"data": {"path": str(self.root), "validation": 0} | data}).data

    def read(self, annotated=False, **data):
        return read_data_set(self.settings(**data), annotated)


@pytest.fixture(scope="session")
def shots(tmp_path_factory):
    """Three views each of three training outfits and a test outfit, 176 wide and 256 high."""
    root = tmp_path_factory.mktemp("mannequins")
    write_mannequins(root, train_outfits=3, test_outfits=1, views=3, size=(256, 176), seed=1)
    found = []
    for split in ("train", "test"):
        for pose in read_poses(root / f"fasion-resize-annotation-{split}.csv"):
            joints = pose.joints.astype(float)
            joints[1] = (joints[2] + joints[5]) / 2  # as COCO implies it
            outfit, view = divmod(len(found), 3)
            labels = (root / "semantic_merge3" / pose.photo).with_suffix(".png").read_bytes()
            parts = np.nan_to_num(joints, nan=-1), np.asarray(Image.open(io.BytesIO(labels)))
            photo = (root / split / pose.photo).read_bytes()
            found.append(Shot(outfit + 1, view + 1, split, photo, *parts))
    return found


@pytest.fixture
def folder(shots, tmp_path):
    return Folder(tmp_path / "set", shots)


@pytest.fixture(scope="session")
def clean(shots, tmp_path_factory):
    """The shots as read from PATN's layout."""
    return Folder(tmp_path_factory.mktemp("clean"), shots).patn().read()
