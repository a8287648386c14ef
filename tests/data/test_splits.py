from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.data import Data
from pipeline.data.reading.deepfashion import Catalogue, Photo
from pipeline.data.splits import plan_splits
from pipeline.errors import UserError


def catalogue(train, test=("z",)):
    """Three photos of each named outfit, and every pair of them."""
    outfits, pairs = {}, []
    for folder, names in (("train", train), ("test", test)):
        for name in names:
            photos = [Photo(folder, f"{name}_{view}") for view in range(3)]
            outfits |= dict.fromkeys(photos, str(name))
            pairs += permutations(photos, 2)
    return Catalogue(outfits, pairs)


def outfits_in(plan):
    return {photo.name.split("_")[0] for shard in plan.shards for photo in shard}


@given(st.integers(1, 30), st.floats(0, 0.5), st.integers(0, 9), st.integers(1, 20))
def test_everything_is_placed_once_and_an_outfit_stays_in_one_shard(count, share, seed, size):
    whole = catalogue(range(count))
    plans = plan_splits(whole, Data(validation=share, seed=seed, photos_per_shard=size))
    shards = [shard for plan in plans.values() for shard in plan.shards]
    assert sorted(photo for shard in shards for photo in shard) == sorted(whole.outfits)
    assert sorted(pair for plan in plans.values() for pair in plan.pairs) == sorted(whole.pairs)
    assert sum(len({whole.outfits[photo] for photo in shard}) for shard in shards) == count + 1
    assert max(map(len, shards)) < size + 3
    assert outfits_in(plans["test"]) == {"z"}
    assert plans["train"].pairs
    for plan in plans.values():
        assert {whole.outfits[photo] for pair in plan.pairs for photo in pair} == outfits_in(plan)


@pytest.mark.parametrize(
    ("count", "share", "held_out"), [(50, 0.1, 5), (50, 0, 0), (5, 0.02, 1), (1, 0.5, 0)]
)
def test_the_size_of_validation(count, share, held_out):
    plans = plan_splits(catalogue(range(count)), Data(validation=share))
    assert len(outfits_in(plans["validation"])) == held_out


def test_validation_follows_the_seed_and_barely_the_other_outfits():
    def held_out(outfits, seed=0):
        plans = plan_splits(catalogue(outfits), Data(validation=0.1, seed=seed))
        return outfits_in(plans["validation"])

    first = held_out(range(100))
    assert first == held_out(reversed(range(100))) != held_out(range(100), seed=1)
    assert len(first - held_out(range(101))) <= 1


def test_an_outfit_of_the_test_set_never_trains(capsys):
    plans = plan_splits(catalogue("abz"), Data(validation=0.5))
    assert outfits_in(plans["train"]) | outfits_in(plans["validation"]) == {"a", "b"}
    assert {photo.folder for shard in plans["test"].shards for photo in shard} == {"test"}
    assert "train/z_0" in capsys.readouterr().out
    with pytest.raises(UserError, match="shows an outfit of the test set"):
        plan_splits(catalogue("z"), Data())
