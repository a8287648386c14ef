"""One data set gives one fingerprint, however it is saved."""

import io
import json
import re
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pyarrow import fs

from pipeline import files
from pipeline.config.params import read_params
from pipeline.data.mannequins.writing import PALETTE
from pipeline.data.reading.data_set import read_data_set

# From LIP's labels, by the schemes' published lists. Mannequins wear no gloves or jumpsuits.
ATR = [0, 1, 2, 14, 3, 4, 7, 4, 12, 6, 7, 17, 5, 11, 14, 15, 12, 13, 9, 10]
CASD = [0, 2, 2, 3, 4, 5, 5, 5, 7, 1, 5, 5, 1, 4, 6, 6, 7, 7, 7, 7]
ADGAN = [0, 2, 2, 6, 4, 5, 5, 5, 7, 1, 4, 5, 3, 4, 6, 6, 7, 7, 7, 7]
SPT = [0, 2, 2, 6, 1, 3, 3, 3, 8, 4, 3, 3, 5, 1, 6, 7, 8, 9, 8, 9]
COCO = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]
BODY_25 = [*range(8), 8, *range(8, 18), *[13] * 6]


def triples(shot, order=range(18)):
    return [v for x, y in shot.joints[list(order)] for v in ((0, 0, 0) if x == -1 else (x, y, 1))]


def openpose(key, order):
    return lambda shot: json.dumps({"people": [{key: triples(shot, order)}]})


def adgan(f):
    f.photos("img/{s.raw}.jpg")
    f.photos("fashion_resize/{s.split}/{s.flat}.jpg")
    f.each("fashion_resize/{s.split}K/{s.flat}.jpg.npy", lambda _: np.zeros((4, 4, 18)))
    f.maps("semantic_merge3/WOMEN/Tees_Tanks/id_{s.outfit:08d}/01_{s.view}_front.npy", ADGAN)
    f.pairs("fashion-resize-pairs-{}.csv")
    f.joints("fashion-resize-annotation-pairs-{}.csv")


def casd(f):
    f.photos("{s.split}_resize/{s.flat}.jpg")
    f.maps(table=CASD)
    f.pairs("fasion-pairs-{}.csv")
    f.joints("fasion-annotation-{}.csv", move=lambda joints: np.add(joints, (40, 0)))


def scagan(f):
    f.patn()
    f.maps("trainE/diff/{s.flat}.png")


def raw_tree_with_flat_names(f):
    f.photos("Img/img/{s.raw}.jpg")
    f.maps("Img/img/{s.raw}_segment.png", [0] * 20)
    f.maps("{s.split}M_lip/{s.flat}.png")
    f.pairs(row="{a.flat}.jpg,{b.flat}.jpg")
    f.joints(move=lambda joints: joints[:, ::-1])


def raw_tree_with_lists(f):
    f.photos("img_highres/{s.raw}.jpg")
    f.maps("segm/{s.raw}_segm.png", ATR)
    f.table("{}.lst", [], lambda shots: (f"{shot.flat}.jpg\r" for shot in shots))
    f.joints("keypoints.csv", "fashion/{s.raw}.jpg")


def nted(f):
    def points(shot):
        return "".join(f"{x + 40 * (x != -1):e} {y:e}\n" for x, y in shot.joints)

    f.photos("img/{s.raw}.jpg")
    f.maps("parsing/{s.raw}.npy", SPT)
    f.each("pose/{s.raw}.txt", points)
    f.pairs("{}_pairs.txt", "img/{b.raw}.jpg,img/{a.raw}.jpg", [])


def market(f):
    name = "{s.outfit:04d}_c1s1_00045{s.view}_03"
    f.photos(f"bounding_box_{{s.split}}/{name}.jpg")
    f.maps(f"parsing/{name}.png")
    f.joints("market-annotation-{}.csv", f"{name}.jpg")
    f.pairs("market-pairs-{}.csv", f"{name.replace('s.', 'a.')}.jpg,{name.replace('s.', 'b.')}.jpg")


def outfit_folders(f):
    name = "Été no. {s.outfit}/view {s.view}.v2"
    f.photos(normalize("NFD", f"{name}.JPG"))
    f.each(
        f"{name.replace('/view', '/VIEW')}_keypoints.json", openpose("pose_keypoints", range(18))
    )
    f.each(f"{name}.txt", lambda _: "A caption.")
    colours = np.reshape(PALETTE, (-1, 3)).astype(np.uint8)
    f.each(f"parsing/{name}.png", lambda shot: colours[shot.labels])
    for stray in (".DS_Store", "Été no. 1/._view 1.v2.JPG", "Thumbs.db", "__MACOSX/a/b.jpg"):
        f.put(stray, "")
    f.put("logo.png", np.zeros((4, 4, 3), np.uint8))


def outfit_table(f):
    def decoded(shot):
        return np.asarray(Image.open(io.BytesIO(shot.photo)))

    f.each("images/{s.outfit}{s.view}.png", decoded)
    f.maps("image-parse/{s.outfit}{s.view}.png")
    f.each(
        "openpose-json/{s.outfit}{s.view}_keypoints.json", openpose("pose_keypoints_2d", BODY_25)
    )
    rows = "{s.split};sku{gap}{s.outfit};C:\\shoot\\images\\{s.outfit}{s.view}.png"
    f.table(
        "catalogue.csv",
        ["Split;Outfit;Photo"],
        lambda own: (rows.format(s=s, gap=[" ", "\xa0", "  "][s.view - 1]) for s in own),
    )


def coco(f):
    f.photos("{s.split}/{s.outfit}/{s.view}.jpg")
    f.maps("{s.split}/{s.outfit}/parsing/{s.view}.png")
    size = {"width": 176, "height": 256}
    shots = list(enumerate(f.shots))
    content = {
        "images": [{"id": n, "file_name": f"{s.outfit}/{s.view}.jpg", **size} for n, s in shots],
        "annotations": [{"image_id": n, "keypoints": triples(s, COCO)} for n, s in shots],
    }
    f.put("annotations/people.json", "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n"))


def spreadsheet(f):
    f.patn()
    for file in f.root.glob("*.csv"):
        table = pd.read_csv(file, sep=":" if "annotation" in file.name else ",")
        text = table[table.columns[::-1]].rename(columns=str.title).to_csv(sep=";")
        text = "\ufeffOur shoot\n\n" + re.sub("\n(?=1;)", "\n;;\n\n", text)
        file.write_bytes(text.replace("\n", "\r\n").encode())


@pytest.mark.parametrize(
    "write",
    [
        *(adgan, casd, scagan, raw_tree_with_flat_names, raw_tree_with_lists, nted, market),
        *(outfit_folders, outfit_table, coco, spreadsheet),
    ],
)
def test_each_layout_gives_the_same_fingerprint(folder, clean, write):
    write(folder)
    found = folder.read()
    assert found.findings.problems == []
    assert found.fingerprint() == clean.fingerprint()
    assert found.counts() == clean.counts()


def test_a_store_that_is_not_the_local_disk_is_listed_alike(folder, clean, monkeypatch):
    folder.patn().put("train/._a.jpg", "")
    store = fs.SubTreeFileSystem(str(folder.root.parent), fs.LocalFileSystem())
    monkeypatch.setattr(files, "locate", lambda location: (store, location.removeprefix("s3://")))
    found = folder.read(path="s3://set")
    assert (found.fingerprint(), found.findings.problems) == (clean.fingerprint(), [])


def test_the_clean_reading_is_what_was_written(clean, shots):
    assert clean.findings.notes == ["The parsing maps are in the label scheme lip (data.labels)."]
    photos = {photo.path: photo for photo in clean.photos}
    for shot in shots:
        photo = photos[f"{shot.split}/{shot.flat}.jpg"]
        np.testing.assert_equal(np.nan_to_num(photo.joints, nan=-1), shot.joints)
        assert (photo.split, photo.size) == (shot.split, (176, 256))
    assert len(photos) == 12
    assert len({pair for pair in clean.pairs if pair[0].outfit == pair[1].outfit}) == 24


@pytest.mark.parametrize("label", ["{}", "'#0a0b{:02x}'"])
def test_a_mapping_in_params_yaml_as_windows_saves_it(folder, clean, tmp_path, label):
    own = np.array(CASD, np.uint8) * 30 + 9
    folder.patn().maps(table=[(10, 11, n) for n in own] if "#" in label else own)
    regions = ("background", "pants", "hair", "gloves", "face", "upper_clothes", "arms", "legs")
    lines = [f"    {name}: [{label.format(30 * n + 9)}]  # ours" for n, name in enumerate(regions)]
    lines = ["\ufeff---", "data:", f"  path: {folder.root}", "", "  labels:", *lines]
    (tmp_path / "params.yaml").write_bytes("\r\n".join(lines).encode())
    assert "data.labels" in folder.read().findings.problems[0].message
    found = read_data_set(read_params(tmp_path / "params.yaml").data)
    assert found.fingerprint() == clean.fingerprint()


def test_the_fingerprint_follows_each_thing_that_is_read(folder, clean):
    shot, seen = folder.patn().shots[0], {clean.fingerprint()}
    labels = shot.labels.copy()
    labels[0, 0] = 2
    for change in (
        lambda: folder.put(f"semantic_merge3/{shot.flat}.png", labels),
        lambda: folder.put(f"train/{shot.flat}.jpg", np.array(Image.open(io.BytesIO(shot.photo)))),
        lambda: folder.joints(move=lambda joints: joints + 0.25),
        lambda: folder.pairs(row="{a.flat}.jpg,{a.flat}.jpg"),
    ):
        change()
        seen.add(folder.read().fingerprint())
    assert len(seen) == 5
