import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.reading.keypoints import parse_poses, read_poses
from pipeline.errors import UserError

X, Y = [-1, -7, *range(16)], [-1, 2.5, *range(100, 116)]
JOINTS = [[np.nan, np.nan], *zip(X[1:], Y[1:], strict=True)]
HEADER = "name:keypoints_y:keypoints_x"
AXIS = st.lists(st.integers(-3, 300), min_size=18, max_size=18)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("keypoints") / "k.csv"


def read_keypoint_table(file):
    return {pose.photo.lower(): pose.joints for pose in read_poses(file)}


def points(x, y):
    pairs = zip(x, y, strict=True)
    return np.array([(np.nan, np.nan) if -1 in p or max(p) <= 0 else p for p in pairs])


def openpose(*people, key="pose_keypoints_2d"):
    return json.dumps({"version": 1.3, "people": [{key: values} for values in people]})


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na.jpg:{Y}:{X}",
        f"\ufeffTitle\r\n{HEADER.upper()}\r\n\r\na.jpg: {Y}: {X}\r\nA.JPG:{Y}:{X}\r\n",
        f'Keypoints X,Name,keypoints-y\n"{X}",a.jpg,"{Y}"',
        f"name;keypoints_y;keypoints_x\na.jpg;{Y};{X}",
        f"{HEADER}\na.jpg:{Y}:{X}".replace(",", ""),
    ],
)
def test_a_table_gives_x_then_y_with_nan_for_missing(file, text):
    file.write_bytes(text.encode())
    np.testing.assert_equal(read_keypoint_table(file), {"a.jpg": np.array(JOINTS)})


@given(AXIS, AXIS, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_a_table_survives_a_spreadsheet_that_cut_it_at_its_commas(file, x, y, separator, quoting):
    rows = [[HEADER] + [""] * 35, [""] * 36, [*f"a.jpg:{y}:{x}".split(","), ""]]
    with file.open("w", newline="") as text:
        csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    np.testing.assert_equal(read_keypoint_table(file), {"a.jpg": points(x, y)})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"b.jpg:{Y[1:]}:{X}", "keypoints_y must be a list of 18 .* it has 17"),
        (f"b.jpg:{Y}:{X}".replace(",", ";").replace("2.5", "2,5"), "keypoints_y .* it has 19"),
        (f"b.jpg:{Y}:{[None, *X[1:]]}", "keypoints_x .* it holds 'None'"),
        (f"b.jpg:{Y}:{[np.nan, *X[1:]]}", "keypoints_x .* it holds 'nan'"),
        (f"b.jpg:{Y}:{[1e300, *X[1:]]}", "keypoints_x .* it holds '1e"),
        (f"b.jpg:{Y}:{X}"[:-2], "keypoints_x .* no closing"),
    ],
)
def test_a_bad_row_is_named_by_its_line(file, row, message):
    file.write_text(f"{HEADER}\na.jpg:{Y}:{X}\n{row}")
    with pytest.raises(UserError, match=f"k.csv, line 3: {message}"):
        read_keypoint_table(file)


@pytest.mark.parametrize("key", ["pose_keypoints_2d", "pose_keypoints"])
def test_openpose_marks_a_missing_joint_by_its_confidence(tmp_path, key):
    values = [value for x, y in zip(X, Y, strict=True) for value in (x, y, 0.4 * (x != -1))]
    (tmp_path / "a.json").write_text(openpose(values, key=key), encoding="utf-8-sig")
    np.testing.assert_equal(read_poses(tmp_path / "a.json")[0].joints, np.array(JOINTS))


def test_body_25_loses_its_mid_hip_and_feet():
    [pose] = parse_poses(openpose([value for n in range(25) for value in (n, 9, 1)]), "a")
    assert pose.joints[:, 0].tolist() == [*range(8), *range(9, 19)]


def test_coco_gains_a_neck_and_puts_right_before_left():
    values = [value for n in range(17) for value in (n, 9, 2 * (n != 16))]
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 40, "height": 30} for n in (7, 8)]
    text = json.dumps({"images": images, "annotations": [{"image_id": 7, "keypoints": values}]})
    seen, empty = parse_poses(text, "a")
    x = [0, 5.5, 6, 8, 10, 5, 7, 9, 12, 14, np.nan, 11, 13, 15, 2, 1, 4, 3]
    np.testing.assert_equal(seen.joints[:, 0], x)
    assert (seen.photo, seen.frame, seen.people, empty.people) == ("7.jpg", (40, 30), 1, 0)


@given(st.lists(st.integers(1, 50), unique=True, max_size=4))
def test_of_any_number_of_people_the_largest_is_taken(scales):
    people = ([value for n in range(18) for value in (n * scale, 9, 1)] for scale in scales)
    [pose] = parse_poses(openpose(*people, [0] * 54), "a")
    assert pose.people == len(scales)
    np.testing.assert_equal(pose.joints[1, 0], max(scales, default=np.nan))


@given(AXIS, AXIS, st.sampled_from(["\n", "\r\n"]))
def test_what_numpy_writes_for_nted_comes_back(file, x, y, newline):
    np.savetxt(file, np.transpose([x, y]), newline=newline)
    np.testing.assert_equal(read_poses(file)[0].joints, points(x, y))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (openpose([1] * 50), "holds 50 numbers"),
        ("1 2\n" * 17, "holds no joints"),
        (openpose([1, None]), r"people.0.pose_keypoints_2d.1: .* number"),
        (openpose([1e300] * 54), r"people.0.pose_keypoints_2d.0: .* less than"),
        ('{"people": [],\n}', "trailing comma at line 2"),
        ('{"annotations": []}', "no `people`"),
    ],
)
def test_other_json_is_refused_with_the_cause(text, message):
    with pytest.raises(UserError, match=f"^a.json .*{message}"):
        parse_poses(text, "a.json")


def test_the_real_list_reads_as_the_authors_read_it(shared):
    file = shared / "data/samples/deepfashion-lists/fasion-resize-annotation-test.csv"
    theirs, ours = pd.read_csv(file, sep=":"), read_keypoint_table(file)
    assert list(ours) == list(theirs["name"].str.lower())
    points = np.stack([list(theirs[f"keypoints_{axis}"].map(json.loads)) for axis in "xy"], axis=2)
    expected = np.where((points == -1).any(axis=2, keepdims=True), np.nan, points)
    np.testing.assert_array_equal(list(ours.values()), expected)
    assert len(ours) == 4038
