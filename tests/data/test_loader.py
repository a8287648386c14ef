import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import center_of_mass

from pipeline.body import REGIONS
from pipeline.config.networks import Edges
from pipeline.data.edges import xdog
from pipeline.data.loader import Pairs, StepBatches
from pipeline.data.sampler import share
from pipeline.errors import UserError


def train_pairs(stored, model="casd"):
    return Pairs(stored.data, "train", stored.settings.blueprint(model))


def tensors(batch):
    return [*batch.source, *batch.target, batch.noise]


def same(first, second):
    np.testing.assert_equal([t.numpy() for t in first], [t.numpy() for t in second])


@pytest.mark.parametrize("shorter_side", [256, 36])
@pytest.mark.parametrize("fit", ["stretch", "pad", "crop"])
def test_photo_joints_regions_and_edges_arrive_together(store, squares, fit, shorter_side):
    stored = store(squares, fit, shorter_side=shorter_side)
    casd, scagan = train_pairs(stored), train_pairs(stored, "isnet")
    for key in range(len(casd.photos)):
        person, with_edges = casd.person(key), scagan.person(key)
        nose = person.joints[0, ::-1]
        assert center_of_mass(person.image[..., 1] < 128) == pytest.approx(nose, abs=0.6)
        clothes = person.regions == REGIONS.index("upper_clothes")
        assert center_of_mass(clothes) == pytest.approx(nose, abs=1)
        assert np.isnan(person.joints[1:]).all()
        as_in_inference = xdog(Image.fromarray(with_edges.image), Edges())
        np.testing.assert_array_equal(with_edges.edges[..., 0], as_in_inference)


def test_a_batch_holds_each_pairs_source_and_target(stored, squares):
    pairs = train_pairs(stored)
    batch = pairs.batch([4, 0])
    for row, source, target in zip([4, 0], batch.source.image, batch.target.image, strict=True):
        name = pairs.photos.name(pairs.keys[row, 0])
        following = f"{name[0]}{(int(name[1]) + 1) % 3}.jpg"
        for image, file in ((source, name), (target, following)):
            with Image.open(squares / "train" / file) as photo:
                np.testing.assert_array_equal(image, photo.resize((48, 48)))


@pytest.mark.parametrize("workers", [2, 3, 5])
def test_a_step_does_not_depend_on_the_number_of_workers(stored, workers):
    def batch(step, rank, workers):
        return tensors(StepBatches(train_pairs(stored), 7, 2, 5, share(5, rank, workers))[step])

    for step in (0, 3, 10_000):  # step 3 spans two passes
        parts = [batch(step, rank, workers) for rank in range(workers)]
        same(map(torch.cat, zip(*parts, strict=True)), batch(step, 0, 1))


def test_steps_go_through_every_pair_with_new_noise(stored):
    pairs = train_pairs(stored)
    steps = [StepBatches(pairs, seed, 2, 6, range(6))[n] for seed in (0, 1) for n in range(3)]
    seen = torch.cat([batch.source.joints[:, 0] for batch in steps[:3]])
    assert sorted(seen.tolist()) == sorted(pairs.batch(range(18)).source.joints[:, 0].tolist())
    noise = torch.cat([batch.noise for batch in steps])
    assert len(noise.unique(dim=0)) == 36
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 1), abs=0.05)


def test_another_process_without_the_cache_loads_the_same_batches(stored):
    here = StepBatches(train_pairs(stored, "isnet"), 0, 2, 4, range(4))
    expected = [here[step] for step in range(3, 12)]
    pairs = Pairs(stored.data, "train", stored.settings.blueprint("isnet"), memory=0)
    there = StepBatches(pairs, 0, 2, 4, range(4))
    for ours, theirs in zip(there.ahead(range(3, 12), 1, pinned=False), expected, strict=True):
        same(tensors(ours), tensors(theirs))


def test_edges_that_were_stored_with_other_settings_are_computed_instead(stored):
    blueprint = stored.settings.blueprint("isnet").model_copy(update={"edges": Edges(sigma=2)})
    person = Pairs(stored.data, "train", blueprint).person(0)
    expected = xdog(Image.fromarray(person.image), Edges(sigma=2))
    np.testing.assert_array_equal(person.edges[..., 0], expected)
    assert not np.array_equal(person.edges, train_pairs(stored, "isnet").person(0).edges)


def test_labels_of_other_photos_are_refused(stored, store, squares):
    other = store(squares, seed=1)
    shutil.copytree(f"{stored.data}/pose", f"{other.data}/pose", dirs_exist_ok=True)
    with pytest.raises(UserError, match="pose belongs to other photos"):
        train_pairs(other)
