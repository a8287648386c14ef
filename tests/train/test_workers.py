"""Two workers in a torch process group, against one."""

from functools import partial

import pytest
import torch

from pipeline.models.folder import unpack
from pipeline.train.checkpoint import Checkpoints

pytestmark = pytest.mark.slow

JOBS = ["casd", "pctnet", "isnet"]
STEADY = {"discriminator": {"dropout": 0}}


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def test_workers_and_accumulation_give_one_workers_gradients_in_one_sync(
    tiny_job, random_batch, running, tmp_path
):
    cases = [
        (job, random_batch(job.blueprint, pairs), micro_batch)
        for model in JOBS
        for pairs, micro_batch in ((2, None), (3, None), (3, 1))
        for job in [tiny_job(model, STEADY | {"training": {"batch": pairs}})]
    ]
    torch.multiprocessing.spawn(running.work, (tmp_path, [], cases), nprocs=2)
    for number, (job, batch, micro_batch) in enumerate(cases):
        first, second = (unpack(tmp_path / f"case{number}-{rank}") for rank in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        alone = running.gradients(job, batch)
        assert first["synced"] == alone["generator"].nbytes + alone["discriminators"].nbytes
        accumulated = [running.gradients(job, batch, 2)] if micro_batch else []
        for found in (first, *accumulated):
            for role in ("generator", "discriminators"):
                error = (found[role] - alone[role]).norm() / alone[role].norm()
                assert error < 1e-5, (job.model, batch.pairs, micro_batch, role)


def test_a_run_resumes_on_two_workers_which_end_with_equal_weights(tiny_job, running, tmp_path):
    phase = STEADY | {"losses": {"contextual": 0, "lpips": 0}}
    # Taken one at a time, pairs round alike in any share.
    compute = {"micro_batch": 1, "checkpoint_every": 2}
    presets = {"casd": "improved", "pctnet": "paper", "isnet": "paper"}
    make = partial(tiny_job, phase=phase, compute=compute)
    jobs = [make(model, preset=preset) for model, preset in presets.items()]
    for job in jobs:
        with pytest.raises(KeyboardInterrupt):
            running.run(job, running.Stop(3))
    torch.multiprocessing.spawn(running.work, (tmp_path, jobs, []), nprocs=2)
    for job in jobs:
        first, second = (unpack(tmp_path / f"{job.model}-{rank}") for rank in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        shared = Checkpoints(job.folder).newest().progress.history
        alone = running.run(make(job.model, preset=job.settings.preset)).progress.history
        timeless = {"pairs_per_second": 0}
        assert [e | timeless for e in shared] == [pytest.approx(e | timeless, 1e-4) for e in alone]


def test_workers_of_unlike_precision_take_the_same_muon_step(running, tmp_path):
    torch.multiprocessing.spawn(running.step_muon_unalike, (tmp_path,), nprocs=2)
    first, second = (unpack(tmp_path / f"{rank}")["weight"] for rank in range(2))
    assert first.all()
    assert torch.equal(first, second)
