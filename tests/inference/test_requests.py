import base64
import json

import numpy as np
import pytest
from PIL import Image

from pipeline.data.images import encode_png
from pipeline.errors import UserError
from pipeline.inference import requests
from pipeline.inference.requests import answer

JOINTS = np.linspace((10, 10), (50, 70), 18)
OPENPOSE = {"people": [{"pose_keypoints_2d": np.c_[JOINTS, np.ones(18)].ravel().tolist()}]}
TEXT = json.dumps(OPENPOSE)


@pytest.mark.parametrize(
    "pose", [OPENPOSE, TEXT, TEXT.encode(), base64.encodebytes(TEXT.encode()).decode()], ids=type
)
def test_keypoints_come_in_any_wrapping(casd, photo, pose):
    record = {"source": encode_png(photo()), "pose": pose, "part": float("nan"), "blend": None}
    assert answer(casd, [record], 0)[0]["image"] == casd.transfer(photo(), JOINTS).png()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pose": None}, "needs source, and either pose or reference"),
        ({"source-pose": TEXT}, "A field is one of .*, not 'source-pose'"),
        ({"pose": 3}, "pose must be a file's content"),
        ({"pose": "{}"}, "pose is not OpenPose"),
        ({"source": b"text"}, "source is not an image"),
        ({"source": bytes(5000)}, "source is over the limit"),
        ({"source": encode_png(Image.new("L", (60, 80), 255))}, "source shows no person"),
        ({"part": "upper"}, "needs reference"),
        ({"reference": b""}, "needs a part"),
        ({"reference": b"", "part": "upper"}, "reference is empty"),
        ({"reference": b"", "part": "upper", "blend": "half"}, "blend must be a number"),
        ({"source_parsing": b"", "labels": "mine"}, "labels must be one of lip"),
    ],
)
def test_a_bad_record_is_named_with_its_cause(casd, photo, change, message, monkeypatch):
    monkeypatch.setattr(requests, "MOST_FILE_BYTES", 4999)
    good = {"source": encode_png(photo()), "pose": TEXT}
    with pytest.raises(UserError, match=f"^Record 2: .*{message}"):
        answer(casd, [good, good | change], 0)


@pytest.mark.parametrize("key", ["source", "pose", "source_pose", "source_parsing", "reference"])
def test_a_path_is_not_opened(casd, photo, tmp_path, key):
    photo().save(file := tmp_path / "photo.png")
    good = dict.fromkeys(("source", "pose", "reference"), file.read_bytes()) | {"part": "upper"}
    for text in (str(file), file.as_uri()):
        with pytest.raises(UserError, match=f"{key} must be a file's content"):
            answer(casd, [good | {key: text}], 0)


@pytest.mark.parametrize("count", [0, 33])
def test_records_are_counted_before_any_is_read(casd, count):
    with pytest.raises(UserError, match=f"1 to 32 records, not {count}"):
        answer(casd, [{}] * count, 0)
