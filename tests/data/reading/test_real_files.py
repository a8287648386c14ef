"""Files that other people's tools wrote."""

import pytest

from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Catalogue
from pipeline.data.reading.data_set import read_data_set
from pipeline.data.reading.keypoints import read_poses
from pipeline.data.reading.labels import attach_poses
from pipeline.data.reading.pairs import listed_pairs
from pipeline.data.reading.problems import Findings
from pipeline.data.reading.sorting import take_inventory


@pytest.mark.parametrize(
    ("name", "photos", "pairs", "scheme", "frame", "kinds"),
    [
        ("../deepfashion-mini", 438, 516, "lip", None, set()),
        (
            "highres-with-parsing",
            35,
            14,
            "lip",
            "176 wide",
            {"missing photo", "unusable", "cannot train"},
        ),
        ("nted-layout", 14, 22, None, "256 wide", set()),
        ("npy-parsing", 4, 0, "spt", None, {"cannot train"}),
        ("viton", 16, 0, "lip", None, {"cannot train"}),
        ("viton-rgb-parsing", 2, 0, "cihp", None, {"cannot train"}),
        ("viton-hd", 6, 0, "cihp", None, {"cannot train"}),
        ("coco-keypoints", 1, 0, None, None, {"cannot train"}),
        ("openpose-json", 0, 0, None, None, {"unusable"}),
    ],
)
def test_a_real_folder(shared, name, photos, pairs, scheme, frame, kinds):
    found = read_data_set(Data(path=str(shared / "data/samples" / name)))
    assert (len(found.photos), len(found.pairs)) == (photos, pairs)
    assert {problem.kind for problem in found.findings.problems} == kinds
    assert not scheme or found.parsing.scheme == scheme
    converted = [note for note in found.findings.notes if note.startswith("Converted")]
    assert [f"{frame} and 256 high, centred" in note for note in converted] == [True] * bool(frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tables", "counts"),
    [
        ("fasion-*", (4038, 8570)),
        ("variant-slash-names", (4038, 8570)),
        ("variant-posegan", (4061, 8670)),
    ],
)
def test_every_row_and_pair_of_the_real_lists_finds_its_photo(shared, tables, counts):
    root, findings = shared / "data/samples/deepfashion-lists", Findings()
    inventory = take_inventory(Data(path=str(root), pairs=tables, keypoints=tables), findings)
    catalogue = Catalogue([n for f in root.glob("*.lst") for n in f.read_text().split()], findings)
    pairs = listed_pairs(catalogue, inventory.tables["pairs"])
    [posed] = attach_poses(catalogue, inventory, str(root)).values()
    assert findings.problems == []
    assert (len(posed), len(pairs)) == counts


def test_real_openpose_files_hold_nobody_one_and_two(shared):
    files = sorted((shared / "data/samples/openpose-json").rglob("*.json"))
    assert [read_poses(file)[0].people for file in files] == [1, 0, 1, 1, 2, 2]
