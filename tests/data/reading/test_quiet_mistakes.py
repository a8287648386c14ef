"""Data sets that could pass for other ones. Each is read as it is meant, or reading stops."""

import io
import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from pipeline import files

LIP_TO_ATR = np.uint8([0, 1, 2, 14, 3, 4, 7, 4, 12, 6, 7, 17, 5, 11, 14, 15, 12, 13, 9, 10])
COCO_THEN_NECK = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10, 1]


def stop(found):
    return "\n".join(found.findings.of("unusable"))


def by_day(folder, table, encoding="utf-8", separator=",", outfit="é{s.outfit}"):
    """The folders are not the outfits, which only a table tells."""
    folder.photos("day {s.view}/{s.outfit}-{s.view}.jpg")
    folder.maps("parsing/{s.outfit}-{s.view}.png")
    folder.joints("keypoints.csv", "{s.outfit}-{s.view}.jpg")
    rows = [f"{s.outfit}-{s.view}.jpg{separator}{outfit.format(s=s)}" for s in folder.shots]
    folder.put(table, "\r\n".join([f"Photo{separator}Outfit", *rows]).encode(encoding))
    return folder


def test_unicode_text_is_read_and_other_files_are_passed_over(folder, clean):
    by_day(folder, "Shoot.txt", "utf-16", "\t")
    for name in ("prices.csv", "README.txt", "outfits.xlsx", "~$pairs.xlsx"):
        folder.put(name, "café;3".encode("cp1252"))
    folder.put("$RECYCLE.BIN/old.jpg", folder.shots[0].photo)
    (folder.root / "loop").symlink_to("loop")
    found = folder.read()
    assert (found.fingerprint(), found.findings.problems) == (clean.fingerprint(), [])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("shoot.csv", {"encoding": "cp1252"}, "shoot.csv is not UTF-8"),
        ("outfits.csv", {"outfit": ""}, "12 of 12 rows of outfits.csv cannot be used"),
        ("outfits.xlsx", {}, "outfits.xlsx is a workbook"),
        ("outfits.csv", {"outfit": "coat, {s.outfit}"}, "outfits.csv, line 2 has more cells"),
    ],
)
def test_a_table_of_outfits_is_never_half_read(folder, table, options, message):
    assert message in stop(by_day(folder, table, **options).read())


@pytest.mark.parametrize(
    "name_splits",
    [
        lambda f: f.pairs("pairs.csv", "{a.flat},{b.flat},{a.split}", ["from,to,Split"]),
        lambda f: f.pairs("{}Pairs.csv"),
        lambda f: f.table("{}.txt", [], lambda shots: (s.flat for s in shots)),
    ],
)
def test_a_named_split_is_kept(folder, name_splits):
    folder.shots = [s._replace(split="test" if s.outfit < 3 else "train") for s in folder.shots]
    folder.photos("img/{s.flat}.jpg")
    folder.joints("keypoints.csv")
    name_splits(folder)
    tested = {photo.path for photo in folder.read().photos if photo.split == "test"}
    assert tested == {f"img/{s.flat}.jpg" for s in folder.shots[:6]}


@pytest.mark.parametrize("mark", [0, -1, -0.6875])
def test_a_missing_joint_is_not_put_in_the_corner(folder, clean, mark):
    def pose(shot):
        triples = np.c_[np.where(shot.joints == -1, mark, shot.joints), np.ones(18)]
        return json.dumps({"people": [{"pose_keypoints_2d": triples.ravel().tolist()}]})

    assert any((shot.joints == -1).any() for shot in folder.shots)
    folder.patn().each("pose/{s.flat}.json", pose)
    assert folder.read(keypoints="pose").fingerprint() == clean.fingerprint()


def test_joints_in_another_order_or_upside_down_are_refused(folder):
    folder.patn().joints(move=lambda joints: joints * (1, -1) + (0, 255))
    assert "upside down" in stop(folder.read())
    assert not stop(folder.read(keypoint_frame="photo", keypoint_axes="as_named"))
    folder.shots = [s._replace(joints=s.joints[COCO_THEN_NECK]) for s in folder.shots]
    assert "not in OpenPose's order" in stop(folder.patn().read())


def test_joints_of_photos_as_stored_are_not_taken_for_swapped_axes(folder):
    def on_its_side(shot):
        exif, content = Image.Exif(), io.BytesIO()
        exif[ExifTags.Base.Orientation] = 6
        Image.open(io.BytesIO(shot.photo)).rotate(90, expand=True).save(content, "JPEG", exif=exif)
        return content.getvalue()

    folder.patn().each("{s.split}/{s.flat}.jpg", on_its_side)
    assert not stop(folder.read())
    folder.joints(move=lambda joints: joints[:, ::-1])
    assert "EXIF rotation" in stop(folder.read())
    assert not stop(folder.read(keypoint_axes="swapped"))


def test_the_test_splits_labels_are_judged_apart(folder):
    others = [s._replace(outfit=s.outfit + 4, split="test") for s in folder.shots[:8]]
    folder.shots = [s._replace(split="train") for s in folder.shots] + [
        s._replace(joints=s.joints[:, ::-1]) for s in others
    ]
    folder.photos()
    folder.maps()
    folder.joints("keypoints.csv")
    [note] = [note for note in folder.read().findings.notes if "Converted" in note]
    assert "keypoints.csv (test)" in note
    assert "swapped" in note
    folder.shots = others
    folder.maps(table=LIP_TO_ATR)
    assert "lip for training, but in atr for the test" in stop(folder.read())


def test_maps_that_were_resized_smoothly_are_refused(folder):
    def resized(shot):
        return np.asarray(
            Image.fromarray(shot.labels).resize((220, 320), Image.Resampling.BILINEAR)
        )

    folder.patn().each("semantic_merge3/{s.flat}.png", resized)
    assert "resized smoothly" in stop(folder.read(labels="lip"))


def test_maps_beside_their_photos_need_the_setting_that_is_named(folder, clean):
    folder.photos("{s.outfit}/{s.view}.jfif")
    folder.maps("{s.outfit}/{s.view}.png")
    folder.joints("keypoints.csv", "{s.outfit}/{s.view}.jpg")
    assert "data.parsing to '*.png'" in folder.read().findings.of("duplicate")[0]
    assert folder.read(parsing="*.png").fingerprint() == clean.fingerprint()


def test_a_blank_map_costs_its_pairs(folder):
    first = folder.shots[0]
    folder.patn().put(f"semantic_merge3/{first.flat}.png", first.labels * 0)
    found = folder.read()
    assert found.skipped == {"train": 4}
    assert found.findings.of("unreadable parsing")[0].endswith("is all background.")


def test_what_is_linked_into_a_data_set_lies_in_it(folder, tmp_path):
    for name in ("far/coat/a.png", "b.png", "set/c.png"):
        files.write_bytes(tmp_path / name, b"")
    (folder.root / "img").symlink_to(tmp_path / "far")
    (folder.root / "b.png").symlink_to(tmp_path / "b.png")
    inside = ("set/img/sheet.png", "far/coat/a.png", "b.png", "set/new/sheet.png")
    assert all(files.lies_in(tmp_path / name, folder.root) for name in inside)
    assert not files.lies_in(tmp_path / "sheet.png", folder.root)
