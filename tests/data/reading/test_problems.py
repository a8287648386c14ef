import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.layout import Places
from pipeline.data.photo_layer import write_photos
from pipeline.data.reading.problems import listing
from pipeline.data.shards import read_manifest
from pipeline.errors import UserError

FIRST = "fashionWOMENTees_Tanksid0000000101_1front"
PHOTO, MAP = f"train/{FIRST}.jpg", f"semantic_merge3/{FIRST}.png"
PAIRS, JOINTS = "fasion-resize-pairs-train.csv", "fasion-resize-annotation-train.csv"


def second_line(text):
    def edit(file):
        lines = file.read_text().split("\n")
        file.write_text("\n".join([lines[0], text.format(lines[1]), *lines[2:]]))

    return edit


def row(value):
    return f"{FIRST}.jpg:{[value] * 18}:{[value] * 18}"


def unknown_label(file):
    with Image.open(file) as labels:
        labels.putpixel((0, 0), 77)
        labels.save(file)


@pytest.mark.parametrize(
    ("file", "edit", "kind", "message", "skipped"),
    [
        (PHOTO, lambda f: f.unlink(), "missing photo", f"{PAIRS}, line 2: {FIRST}", 4),
        (PHOTO, lambda f: f.write_bytes(b""), "unreadable photo", f"{PHOTO} is empty", 4),
        (PHOTO, lambda f: f.write_bytes(f.read_bytes()[:2000]), "unreadable photo", "truncated", 4),
        (MAP, lambda f: f.unlink(), "missing parsing", PHOTO, 4),
        (MAP, lambda f: Image.new("L", (9, 9)).save(f), "unreadable parsing", f"{MAP} is 9×9", 4),
        (MAP, unknown_label, "unknown label", f"{MAP} holds label 77", 4),
        (JOINTS, second_line(""), "missing joints", PHOTO, 4),
        (JOINTS, second_line(row(-1)), "no joints", f"{JOINTS}, line 2", 4),
        (JOINTS, second_line(row(900)), "joints off the photo", f"{JOINTS}, line 2", 4),
        (JOINTS, second_line(row("exit()")), "unreadable joints", f"{JOINTS}, line 2", 4),
        (JOINTS, second_line("{}\n" + row(9)), "duplicate", f"line 3 and {JOINTS}, line 2", 4),
        (JOINTS, second_line("{0}\n{0}"), "duplicate", "line 3 repeats", 0),
        (PAIRS, second_line("{0}\n{0}"), "duplicate", "line 3 repeats", 0),
        (PAIRS, second_line(FIRST), "incomplete row", f"{PAIRS}, line 2", 1),
    ],
)
def test_a_fault_is_listed_and_costs_only_its_pairs(folder, file, edit, kind, message, skipped):
    edit(folder.patn().root / file)
    found = folder.read(most_skipped=0.25)
    [problem] = found.findings.problems
    assert (problem.kind, message in problem.message) == (kind, True)
    assert found.counts()["train"] | {"photos": 0} == {
        "photos": 0,
        "pairs": 18 - skipped,
        "skipped": skipped,
    }
    assert found.counts()["test"] == {"photos": 3, "pairs": 6, "skipped": 0}


def test_the_stage_stops_above_the_share_and_stores_the_count_below(folder, tmp_path, capsys):
    (folder.patn().root / PHOTO).unlink()
    places = Places(str(tmp_path), str(tmp_path))
    with pytest.raises(UserError, match=r"4 of 18 train pairs .* 0.1 in data.most_skipped"):
        write_photos(folder.settings(), places)
    write_photos(folder.settings(most_skipped=0.25), places)
    assert read_manifest(f"{tmp_path}/data", "shards")["counts"]["train"]["skipped"] == 4
    assert "train: 8 photos, 14 pairs, 4 skipped" in capsys.readouterr().out


@pytest.mark.parametrize("by", ["pixels", "id"])
def test_an_outfit_of_the_test_split_is_never_trained_on(folder, by):
    folder.patn()
    if by == "pixels":
        folder.put(PHOTO, folder.shots[-1].photo)
    else:
        folder.put(f"test/{FIRST.replace('1front', '7other')}.jpg", np.zeros((9, 9, 3), np.uint8))
    found = folder.read()
    assert found.counts()["train"] == {"photos": 6, "pairs": 12, "skipped": 6}
    assert found.counts()["test"]["pairs"] == 6
    assert f"{PHOTO} shows a test outfit" in "".join(found.findings.of("in train and test"))


def test_no_name_reaches_outside_the_folder(folder, tmp_path):
    (tmp_path / "outside.jpg").write_bytes(folder.patn().shots[0].photo)
    names = ["../outside.jpg", "../../outside.jpg", tmp_path / "outside.jpg"]
    second_line("\n".join(["{}", *(f"{FIRST}.jpg,{name}" for name in names)]))(folder.root / PAIRS)
    found = folder.read()
    assert (len(found.photos), len(found.findings.of("missing photo"))) == (12, 3)


@pytest.mark.parametrize(
    ("add", "key", "value"),
    [
        (lambda f: f.pairs("old/pairs-{}.csv"), "pairs", "fasion-*"),
        (lambda f: f.joints("keypoints.csv", move=lambda j: j + 1), "keypoints", "fasion-*"),
        (lambda f: f.maps("parsing/{s.flat}.png"), "parsing", "Semantic_merge3/"),
        (lambda f: f.photos("{s.split}_highres/{s.flat}.jpg"), "photos", ["train", "test"]),
    ],
)
def test_two_candidates_stop_the_reading_until_a_setting_chooses(folder, clean, add, key, value):
    add(folder.patn())
    assert f"Set data.{key} to" in folder.read().findings.of("unusable")[0]
    assert folder.read(**{key: value}).fingerprint() == clean.fingerprint()
    assert "nothing in" in folder.read(**{key: "elsewhere"}).findings.of("unusable")[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [("from,to\n", "has no pairs"), ("a,b\n", "has no header"), (b"from,to\n\xe9", "is not UTF-8")],
)
def test_a_table_that_cannot_be_used_is_not_passed_over(folder, content, message):
    folder.patn().put(PAIRS, content)
    assert folder.read().findings.of("unusable")[0].startswith(f"{PAIRS} {message}")


def test_odd_links_and_names_do_not_stop_the_reading(folder, clean, tmp_path):
    (folder.patn().root / "test").rename(tmp_path / "elsewhere")
    for name, target in (("test", tmp_path / "elsewhere"), ("train/up", ".."), ("a.jpg", "gone")):
        (folder.root / name).symlink_to(target)
    assert folder.read().fingerprint() == clean.fingerprint()


def test_maps_in_a_folder_of_another_name_are_not_taken_for_photos(folder, clean):
    (folder.patn().root / "semantic_merge3").rename(folder.root / "out")
    assert "No photo has a parsing map" in "".join(folder.read().findings.notes)
    assert folder.read(parsing="out").fingerprint() == clean.fingerprint()
    shutil.rmtree(folder.root)
    folder.maps("{s.outfit}/{s.view}.png")
    assert "data.parsing" in folder.read().findings.of("unreadable photo")[0]


def test_photos_of_no_known_outfit_are_usable_but_cannot_train(folder):
    folder.photos("image/{s.outfit}{s.view}.jpg")
    folder.joints("keypoints.csv", "{s.outfit}{s.view}.jpg")
    [problem] = folder.read().findings.problems
    assert (problem.kind, "try-on" in problem.message) == ("cannot train", True)


def test_a_listing_is_cut_and_holds_only_text():
    assert listing(["a\x1b[2J", *"bcde"], 2) == "\n  a\\x1b[2J\n  b\n  and 3 more"


def test_check_reports_everything_at_once_and_writes_only_its_sheet(folder, tmp_path):
    def contents():
        return {file: file.read_bytes() for file in folder.root.rglob("*.*")}

    def check(*arguments):
        return CliRunner().invoke(app, ["check", str(folder.root), *map(str, arguments)])

    (folder.patn().root / MAP).unlink()
    second_line("{0}\n{0}")(folder.root / PAIRS)
    before = contents()
    stopped = check("--sheet", tmp_path / "sheet.png")
    assert stopped.exit_code == 1
    assert "Duplicate (1):" in stopped.stdout
    assert "Missing parsing (1):" in stopped.stdout
    assert Image.open(tmp_path / "sheet.png").width > 1000
    passed = check("data.most_skipped=0.5", "--json")
    result = json.loads(passed.stdout)
    assert (passed.exit_code, result["images"], result["pairs"], result["skipped"]) == (
        0,
        12,
        20,
        4,
    )
    assert result["fingerprint"] == folder.read().fingerprint()
    assert "inside the data set" in str(check("--sheet", folder.root / "sheet.png").exception)
    assert contents() == before
