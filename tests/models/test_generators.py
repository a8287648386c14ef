import pytest
import torch

from pipeline.config.presets import PRESETS

pytestmark = [
    pytest.mark.parametrize("preset", PRESETS),
    pytest.mark.parametrize("job", ["casd", "pctnet", "isnet"]),
]


@pytest.fixture
def generator(tiny_settings, seeded_generator, preset, job):
    return seeded_generator(tiny_settings(preset=preset).blueprint(job)).eval()


@torch.no_grad()
def test_a_result_does_not_depend_on_the_rest_of_its_batch(generator, random_batch):
    batch = random_batch(generator.blueprint, 4)
    together = generator(batch.rows(slice(3))).image
    assert (together[0] - together[1]).abs().max() > 0.01
    among_others = generator(batch.rows(torch.tensor([3, 1, 3]))).image
    assert torch.equal(among_others[1], together[1])
    # Kernels add in another order at another batch size. One 8-bit level is 8e-3.
    alone = generator(batch.rows(slice(1, 2))).image
    torch.testing.assert_close(alone[0], together[1], rtol=0, atol=1e-4)


@torch.no_grad()
def test_a_generator_reads_the_source_and_only_the_joints_of_the_target(generator, random_batch):
    pairs = random_batch(generator.blueprint, 2)
    batch, other = pairs.rows(slice(1)), pairs.rows(slice(1, 2))
    image = generator(batch).image
    same_pose = other.target._replace(joints=batch.target.joints)
    assert torch.equal(generator(batch._replace(target=same_pose)).image, image)
    assert not torch.equal(generator(batch._replace(target=other.target)).image, image)
    assert not torch.equal(generator(batch._replace(source=other.source)).image, image)


@torch.no_grad()
def test_a_source_that_is_encoded_once_serves_all_its_poses(generator, random_batch):
    pairs = random_batch(generator.blueprint, 3)
    batch = pairs._replace(source=pairs.rows(torch.tensor([0, 0, 0])).source)
    found = generator.draw(generator.encode(pairs.rows(slice(1)).source), batch)
    torch.testing.assert_close(found.image, generator(batch).image, rtol=0, atol=1e-4)
