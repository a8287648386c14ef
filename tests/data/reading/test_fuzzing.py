"""Damaged files give a result or a message. POSEWRIGHT_FUZZ multiplies the number of tries."""

import io
import json
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import ExifTags, Image

from pipeline.data.images import decode_reduced
from pipeline.data.reading.keypoints import parse_poses
from pipeline.data.reading.maps import decode_regions
from pipeline.data.reading.tables import decode_text
from pipeline.errors import UserError

TIMES = int(os.environ.get("POSEWRIGHT_FUZZ", 1))
PIECES = [
    b"",
    b"\0",
    b"\xff",
    b"\xff\x7f\xff\xff",
    b"-1",
    b"9e99",
    b"null",
    b"../",
    *(bytes([c]) for c in b'\n\r",:;[]{}()0'),
]


def damaged(content, chance):
    for _ in range(chance.randint(1, 4)):
        # Most of a format's structure is in its first bytes.
        at = chance.randrange(min(len(content), chance.choice([200, len(content)])) or 1)
        piece = chance.choice([*PIECES, chance.randbytes(1), content[at // 2 : at]])
        content = (
            content[:at] + piece + content[at + chance.choice([0, len(piece), len(piece), 9]) :]
        )
    return content


def saved(image, kind):
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    np.save(buffer, image) if kind == "npy" else image.save(buffer, kind, exif=exif.tobytes())
    return buffer.getvalue()


def photos(shot):
    photo = Image.open(io.BytesIO(shot.photo)).resize((22, 32))
    return [saved(photo, kind) for kind in ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "HEIF", "AVIF")]


def maps(shot):
    labels = Image.fromarray(shot.labels[::8, ::8])
    return [saved(labels, "npy"), *(saved(labels.convert(m), "PNG") for m in ("L", "P", "RGB"))]


def poses(shot):
    x, y = shot.joints.T.tolist()
    image = {"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}
    texts = [
        f"name:keypoints_y:keypoints_x\na.jpg:{y}:{x}\n",
        json.dumps({"people": [{"pose_keypoints_2d": x * 3}] * 2}),
        json.dumps({"images": [image], "annotations": [{"image_id": 1, "keypoints": x[1:] * 3}]}),
        "".join(f"{a} {b}\n" for a, b in shot.joints),
    ]
    return [text.encode() for text in texts]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("seeds", "read"),
    [
        (photos, lambda content: decode_reduced(content, "file", 8)),
        (maps, lambda content: decode_regions(content, "file", (22, 32))),
        (poses, lambda content: parse_poses(decode_text(content, "file"), "file")),
    ],
    ids=["photos", "maps", "poses"],
)
def test_a_damaged_file(shots, seeds, read):
    chance, outcomes, whole = random.Random(0), Counter(), seeds(shots[0])
    for _ in range(300 * TIMES):
        try:
            read(damaged(chance.choice(whole), chance))
            outcomes["read"] += 1
        except UserError as error:
            outcomes["named" if "file" in str(error) else str(error)] += 1
    assert outcomes.keys() == {"read", "named"}


@pytest.mark.slow
def test_a_damaged_data_set_accounts_for_its_pairs(folder):
    chance, files = random.Random(0), sorted(folder.patn().root.rglob("*.*"))
    tables = [file for file in files if file.suffix == ".csv"]
    for _ in range(8 * TIMES):
        whole = {file: file.read_bytes() for file in (chance.choice(files), chance.choice(tables))}
        for file, content in whole.items():
            file.write_bytes(damaged(content, chance))
        found = folder.read()
        assert len(found.pairs) == 24 or found.findings.problems
        for file, content in whole.items():
            file.write_bytes(content)


CAPPED = """
import resource, sys
from pipeline.config.data import Data
from pipeline.data.reading.data_set import read_data_set
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
print(*read_data_set(Data(path=sys.argv[1])).findings.problems)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_input_past_each_limit_is_refused_in_little_memory(folder):
    first, second = folder.patn().shots[:2]
    frame = first.photo.index(b"\xff\xc0") + 5
    folder.put(
        f"train/{first.flat}.jpg", first.photo[:frame] + b"\x30\0\x30\0" + first.photo[frame + 4 :]
    )
    folder.put("more-pairs.csv", "from,to\n" + "a,b\n" * 2_000_000)
    folder.put("more-keypoints.csv", "")
    for name in (f"train/{second.flat}.jpg", "more-keypoints.csv"):
        os.truncate(folder.root / name, 2**32)
    command = [sys.executable, "-c", CAPPED, folder.root]
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
    said = subprocess.check_output(command, text=True, env=environment)
    limits = ("128 megapixels", "2,000,000 rows", "256 MiB")
    assert [said.count(f"limit of {limit}") for limit in limits] == [1, 1, 2]
