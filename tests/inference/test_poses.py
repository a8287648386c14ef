import json

import pytest

from pipeline.errors import UserError
from pipeline.inference.poses import read_pose


@pytest.fixture(autouse=True)
def pose_files(tmp_path, monkeypatch):
    """In a table, every joint of row n lies at (n, n)."""
    monkeypatch.chdir(tmp_path)
    tables = {
        "none.csv": [],
        "one.csv": ["b.jpg"],
        "two.csv": ["é.jpg", "b.jpg"],
        "take#3.csv": ["é.jpg", "b.jpg", "c#1.jpg"],
    }
    for file, names in tables.items():
        rows = [f"{name}:{[n] * 18}:{[n] * 18}" for n, name in enumerate(names, start=1)]
        (tmp_path / file).write_text("\n".join(["name:keypoints_y:keypoints_x", *rows]), "utf-8")
    for file in ("pose.JSON", "pose#2.json"):
        (tmp_path / file).write_text(json.dumps({"people": [{"pose_keypoints_2d": [7] * 54}]}))


@pytest.mark.parametrize(
    ("argument", "of_source", "place"),
    [
        ("pose.JSON", False, 7),
        ("pose#2.json", False, 7),
        ("one.csv", False, 1),
        ("one.csv", True, 1),
        ("two.csv", True, 1),
        ("two.csv", False, 2),
        ("two.csv#B.JPG", True, 2),
        ("two.csv#e\u0301.jpg", False, 1),
        ("take#3.csv", True, 1),
        ("take#3.csv#c#1.jpg", False, 3),
    ],
)
def test_the_pose_that_is_meant(argument, of_source, place):
    # The source's name is spelt as macOS stores it.
    assert read_pose(argument, "E\u0301.jpg", of_source).joints.tolist() == [[place, place]] * 18


def test_a_table_may_be_a_uri(tmp_path):
    assert read_pose(f"{tmp_path.as_uri()}/two.csv#b.jpg", "a.jpg", False).joints[0].tolist() == [
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("argument", "of_source", "message"),
    [
        ("absent.csv#b.jpg", False, "absent.csv does not exist"),
        ("pose.JSON#b.jpg", False, "Leave out #b.jpg"),
        ("none.csv", False, "none.csv has no rows"),
        ("one.csv#c.jpg", False, "no row named c.jpg. Choose one, as in one.csv#b.jpg"),
        ("two.csv", True, "no row named a.jpg"),
        ("two.csv", False, "2 rows that may be meant"),
    ],
)
def test_no_pose_is_guessed(argument, of_source, message):
    with pytest.raises(UserError, match=message):
        read_pose(argument, "a.jpg", of_source)
