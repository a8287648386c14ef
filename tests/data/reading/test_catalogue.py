"""Names, made pairs and splits, from paths alone."""

from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.data import Data
from pipeline.data.reading.catalogue import Catalogue, Photo
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.names import Index, outfit_in_name
from pipeline.data.reading.outfits import name_outfits
from pipeline.data.reading.pairs import made_pairs
from pipeline.data.reading.problems import Findings
from pipeline.data.reading.splits import assign_splits
from pipeline.errors import UserError

PATHS = ["coat/front.jpg", "hat/front.jpg", "hat/back.jpg", "train/1.jpg", "test/1.jpg"]
PATHS += ["train/2.jpg", "test/a.jpg", "test/A.jpg"]


@pytest.mark.parametrize(
    ("name", "split", "found"),
    [
        ("D:\\shoot\\COAT\\Front.JPEG", None, ["coat/front.jpg"]),
        ("back", None, ["hat/back.jpg"]),
        ("coat/back.jpg", None, []),
        ("front.jpg", None, ["coat/front.jpg", "hat/front.jpg"]),
        ("1.jpg", "test", ["test/1.jpg"]),
        ("train/1.jpg", None, ["train/1.jpg"]),
        ("2.jpg", "test", []),
        ("A.jpg", None, ["test/A.jpg"]),
    ],
)
def test_a_name_finds_its_own_photo_and_no_other(name, split, found):
    assert Index(PATHS).find(name, split) == found


def test_a_table_among_photos_names_only_those():
    assert Index(PATHS).find("front.jpg", beside="coat/joints.csv") == ["coat/front.jpg"]
    assert Index(PATHS).find("back.jpg", beside="coat/joints.csv") == []
    assert Index(PATHS).find("back.jpg", beside="lists/joints.csv") == ["hat/back.jpg"]


def test_outfits_in_names():
    names = [
        "Xid0000000102_1front",
        "id_00000001/02_3_back",
        "0007_c1s1_1",
        "0000_c1s1_1",
        "-1_c1s1",
    ]
    assert list(map(outfit_in_name, names)) == ["0000000102", "0000000102", "0007", None, None]


def pairs_of(sizes, **settings):
    paths = [f"outfit {n}/{view}.jpg" for n, size in enumerate(sizes) for view in range(size)]
    catalogue = Catalogue(paths, Findings())
    name_outfits(catalogue, Inventory(), Data(**settings))
    return [(a.path, b.path) for a, b, _ in made_pairs(catalogue, [], Data(**settings))]


@given(st.lists(st.integers(1, 12), min_size=2, max_size=4), st.integers(1, 70))
def test_made_pairs_are_capped_distinct_even_and_repeatable(sizes, most):
    pairs, by_outfit = pairs_of(sizes, pairs_per_outfit=most), defaultdict(Counter)
    assert pairs == pairs_of(sizes, pairs_per_outfit=most)
    assert len(set(pairs)) == len(pairs) == sum(min(most, n * (n - 1)) for n in sizes)
    for source, target in pairs:
        assert source != target
        assert source.split("/")[0] == target.split("/")[0]
        by_outfit[source.split("/")[0]][source] += 1
    assert all(max(uses.values()) - min(uses.values()) <= 1 for uses in by_outfit.values())


def test_large_folders_are_outfits_only_if_one_says_so():
    with pytest.raises(UserError, match=r"set data\.outfits to folders"):
        pairs_of([150, 200])
    assert len(pairs_of([150, 200], outfits="folders")) == 120


def splits_of(outfits, **settings):
    photos = [Photo("", outfit=str(outfit)) for outfit in outfits]
    return assign_splits(photos, set(map(str, outfits)), Data(**settings), Findings())


@pytest.mark.parametrize(
    ("count", "share", "sizes"),
    [(100, 0.1, (81, 9, 10)), (50, 0, (45, 0, 5)), (5, 0.02, (3, 1, 1)), (2, 0.5, (1, 0, 1))],
)
def test_the_sizes_of_the_splits(count, share, sizes):
    found = Counter(splits_of(range(count), validation=share).values())
    assert (found["train"], found["validation"], found["test"]) == sizes


def test_the_splits_follow_the_seed_and_barely_the_other_outfits():
    first = splits_of(range(100))
    assert first == splits_of(range(99, -1, -1)) != splits_of(range(100), seed=1)
    assert len(first.items() - splits_of(range(101)).items()) <= 2


def test_a_validation_folder_is_kept_as_it_is(folder):
    for shot in folder.shots:
        split = "val" if shot.outfit < 3 else shot.split
        folder.put(f"{split}/{shot.outfit}/{shot.view}.jpg", shot.photo)
    counts = folder.read(annotated=True).counts()
    assert [own["pairs"] for own in counts.values()] == [6, 12, 6]
