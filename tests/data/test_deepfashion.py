import pytest

from pipeline.data.reading.deepfashion import (
    Photo,
    find_parsing,
    listing,
    read_catalogue,
    read_joints,
)
from pipeline.errors import UserError

PAIRS = "fasion-resize-pairs-train.csv"


def test_pairs_link_photos_into_outfits(squares):
    catalogue = read_catalogue(str(squares))
    assert len(catalogue.outfits) == len(catalogue.pairs) == 30
    assert catalogue.pairs[0] == (Photo("train", "a0.jpg"), Photo("train", "a1.jpg"))
    for photo, outfit in catalogue.outfits.items():
        assert outfit == f"{photo.folder}/{photo.name[0]}0.jpg"


def test_an_id_links_unpaired_photos_but_not_another_colour(editable):
    names = ["Xid0000000101_1front.jpg", "XID0000000101_2side.jpg", "Xid0000000102_1front.jpg"]
    for name in names:
        (editable / "train" / name).touch()
    outfits = read_catalogue(str(editable)).outfits
    front, side, other = (outfits[Photo("train", name)] for name in names)
    assert front == side != other


def test_spellings_repeats_and_stray_files_change_nothing(squares, editable):
    table = (editable / PAIRS).rename(editable / "Fashion-Pairs-Train.CSV")
    table.write_text(table.read_text().upper() + "a0.jpg,a1.jpg\n")
    for stray in ("train/.DS_Store", "train/._a0.jpg", "test/Thumbs.db", f"._{PAIRS}"):
        (editable / stray).touch()
    assert read_catalogue(str(editable)) == read_catalogue(squares.as_uri())


def test_labels_find_a_photo_whose_accent_is_encoded_otherwise(editable):
    photo = Photo("train", "E\u0301.1.jpg")
    (editable / "semantic_merge3/é.1.PNG").touch()
    with (editable / "fasion-resize-annotation-train.csv").open("a", encoding="utf-8") as table:
        table.write(f"é.1.jpg:{[2] * 18}:{[1] * 18}")
    photos = [photo, Photo("train", "unlabelled.jpg")]
    assert list(find_parsing(str(editable), photos)) == [photo]
    joints = read_joints(str(editable), photos)
    assert {key: value.tolist() for key, value in joints.items()} == {photo: [[1, 2]] * 18}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (PAIRS, None, f"has no {PAIRS}"),
        (PAIRS, "from,to\n", "has no pairs"),
        (PAIRS, "from,to\na0.jpg,../test/y0.jpg", r"not in .*train:\n.*line 2: ../test/y0.jpg"),
        ("pairs-train.csv", "", "has both .* Keep one"),
        ("train/a0.jpg", None, r"line 2: a0.jpg\n.*line 4: a0.jpg"),
        ("train/a0.jpg", "", "train/a0.jpg is not an image"),
        ("train/A0.jpg", "", r"differ only in case:\n  A0.jpg"),
        ("semantic_merge3/y1.png", None, r"no PNG in semantic_merge3/:\n  test/y1.jpg$"),
        ("fasion-resize-annotation-test.csv", "name:keypoints_y:keypoints_x", "have no row"),
    ],
)
def test_a_fault_in_a_data_set_is_named(store, editable, name, text, message):
    if text is None:
        (editable / name).unlink()
    else:
        (editable / name).write_text(text)
    with pytest.raises(UserError, match=message):
        store(editable)


def test_an_empty_folder_points_to_the_layout(tmp_path):
    with pytest.raises(UserError, match=r"train has no photos\. See docs/data\.md"):
        read_catalogue(str(tmp_path))


def test_one_map_cannot_serve_two_photos(squares):
    with pytest.raises(UserError, match=r"belong to train/a0\.jpg or to test/a0\.jpg"):
        find_parsing(str(squares), [Photo("train", "a0.jpg"), Photo("test", "a0.jpg")])


def test_a_long_listing_is_cut():
    assert listing("abcde", 2) == "\n  a\n  b\n  and 3 more"


def test_real_deepfashion_is_read_whole(shared):
    root = str(shared / "data/deepfashion-mini")
    catalogue = read_catalogue(root)
    assert (len(catalogue.outfits), len(catalogue.pairs)) == (377 + 61, 452 + 64)
    paired = {photo for pair in catalogue.pairs for photo in pair}
    assert set(read_joints(root, paired)) == set(find_parsing(root, paired)) == paired
