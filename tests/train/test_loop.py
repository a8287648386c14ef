import itertools
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from pipeline.errors import UserError
from pipeline.models.folder import load_model, save_model
from pipeline.nn.device import choose_device
from pipeline.train.checkpoint import Checkpoints
from pipeline.train.export import export
from pipeline.train.step import Trainer

JOBS = ["casd", "pctnet", "isnet"]
# Only the VGG's first layers run. test_step.py has the whole objective.
QUICK = {"losses": {"contextual": 0, "lpips": 0}}
EVERY_STEP = {"checkpoint_every": 1}


def assert_same_run(first, second):
    torch.testing.assert_close(first.tensors, second.tensors, rtol=0, atol=0)
    ours, theirs = (
        [entry | {"pairs_per_second": 0} for entry in run.progress.history]
        for run in (first, second)
    )
    assert ours == theirs


def kept(job):
    return list(Checkpoints(job.folder).steps().values())


def interrupt(running, job, step):
    with pytest.raises(KeyboardInterrupt):
        running.run(job, running.Stop(step))


@pytest.mark.parametrize(
    ("model", "preset", "readings"),
    # This one's checkpoint comes before the discriminators' first step, which starts a reading.
    [*((model, "paper", [2, 4]) for model in JOBS), ("isnet", "improved", [2, 3, 4])],
)
def test_a_resumed_run_equals_an_unbroken_one(tiny_job, running, model, preset, readings):
    changes = {"preset": preset, "compute": {"checkpoint_every": 2}}
    unbroken, broken = (tiny_job(model, QUICK, **changes) for _ in range(2))
    interrupt(running, broken, 3)
    assert kept(broken) == [2]
    resumed = running.run(broken, running.Stop(1))
    assert_same_run(resumed, running.run(unbroken))
    assert [entry["step"] for entry in resumed.progress.history] == readings


def test_training_time_leaves_out_validation_and_carries_over_a_resume(
    tiny_job, running, monkeypatch
):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr("pipeline.train.loop.time", SimpleNamespace(perf_counter=lambda: clock.now))

    class Timed(running.Stop):
        def stepped(self, step):
            clock.now += 1
            super().stepped(step)

        def validate(self, generator, step):
            clock.now += 100
            return {"ssim": 0}

    job = tiny_job("pctnet", QUICK, compute=EVERY_STEP, tracking={"validate_every": 1})
    with pytest.raises(KeyboardInterrupt):
        running.run(job, Timed(3))
    history = running.run(job, Timed(None)).progress.history
    assert [e["training_seconds"] for e in history if "validation/ssim" in e] == [1, 2, 3, 4]


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["paper", "improved"])
@pytest.mark.parametrize("model", JOBS)
def test_a_compiled_run_on_cuda_resumes_and_learns_as_a_plain_one(tiny_job, running, model, preset):
    def job(compiled):
        compute = {"compile": compiled, "checkpoint_every": 4}
        return tiny_job(model, QUICK | {"training": {"steps": 10}}, compute=compute, preset=preset)

    device, compiled = choose_device("cuda"), job(True)
    with pytest.raises(KeyboardInterrupt):
        running.run(compiled, running.Stop(5), device)
    found, expected = (
        [entry["loss/l1"] for entry in running.run(run, device=device).progress.history]
        for run in (compiled, job(False))
    )
    assert found == pytest.approx(expected, rel=0.05)


def test_a_damaged_checkpoint_is_passed_over_and_old_ones_are_pruned(tiny_job, running):
    unbroken, broken = (tiny_job("pctnet", QUICK, compute=EVERY_STEP) for _ in range(2))
    interrupt(running, broken, 4)
    *_, cut, flipped = sorted(Path(broken.folder).iterdir())
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"?")
    Path(f"{flipped}.0123.partial").write_bytes(b"left by a kill")
    notes = []
    assert Checkpoints(broken.folder).newest(notes.append).progress.step == 1
    assert notes == [f"{file} is damaged, and is passed over." for file in (flipped, cut)]

    assert_same_run(running.run(broken), running.run(unbroken))
    assert [file.name[:12] for file in sorted(Path(broken.folder).iterdir())] == [
        f"step-000000{step}" for step in (2, 3, 4)
    ]
    for file in Path(broken.folder).iterdir():
        file.write_bytes(b"")
    with pytest.raises(UserError, match=r"Every checkpoint in .* is damaged"):
        running.run(broken)


def test_resume_from_continues_only_the_same_network(tiny_job, running):
    first = tiny_job("pctnet", QUICK | {"training": {"steps": 1}})
    running.run(first)

    def continued(change):
        training = {"training": {"steps": 2, "resume_from": first.name}}
        return replace(tiny_job("pctnet", QUICK | training | change), runs=first.runs)

    assert [entry["step"] for entry in running.run(continued({})).progress.history] == [1, 2]
    for change in ({"network": {"source_pose": "patches"}}, {"discriminator": {"width": 3}}):
        with pytest.raises(UserError, match="cannot be continued"):
            running.run(continued(change))


def test_losses_that_stay_not_finite_stop_the_run_and_keep_its_checkpoint(tiny_job, running):
    reckless = QUICK | {"training": {"learning_rate": 1e30, "steps": 99}}
    job = tiny_job("pctnet", reckless, compute=EVERY_STEP)
    with pytest.raises(UserError, match=r"By step 11, 10 steps were skipped .*: .*generator"):
        running.run(job)
    assert kept(job) == [1]


def test_one_step_that_is_not_finite_changes_nothing(tiny_job, running, monkeypatch):
    accumulate, states = Trainer.accumulate, []

    def poisoned(trainer, batch):
        states.append({k: t.clone() for k, t in trainer.generator.state_dict().items()})
        if len(states) == 2:
            with trainer.generator.pctnet[0].register_forward_hook(lambda *seen: seen[2] / 0):
                return accumulate(trainer, batch)
        return accumulate(trainer, batch)

    monkeypatch.setattr(Trainer, "accumulate", poisoned)
    [entry] = running.run(tiny_job("pctnet", QUICK)).progress.history
    assert entry["skipped_steps"] == 1
    assert 0 < entry["loss/generator"] < 99
    unchanged = [
        all(torch.equal(a[key], b[key]) for key in a if "batches_tracked" not in key)
        for a, b in itertools.pairwise(states)
    ]
    assert unchanged == [False, True, False]


@pytest.mark.parametrize("layer", ["shards", "pose", "parsing"])
def test_a_damaged_shard_stops_the_run_by_name(tiny_job, running, tmp_path, layer):
    job = tiny_job("casd", QUICK, compute=EVERY_STEP)
    job = replace(job, data=shutil.copytree(job.data, str(tmp_path / "data")))
    interrupt(running, job, 2)
    tar = tmp_path / "data" / layer / "train/00000.tar"
    whole = tar.read_bytes()
    # A digit of a joint, or a pixel, would go unnoticed by any decoder.
    for damaged in (whole.replace(b"1", b"2"), whole[:600]):
        tar.write_bytes(damaged)
        with pytest.raises(UserError, match=f"^{tar} is damaged"):
            running.train(job, running.CPU, running.Listener(), loaders=1)
        assert kept(job)[-1] == 1
    tar.write_bytes(whole)
    assert running.run(job).progress.step == 4


def test_a_full_disk_stops_the_run_and_keeps_its_checkpoint(tiny_job, running, tmp_path):
    unbroken = running.run(tiny_job("pctnet", QUICK, compute=EVERY_STEP))
    room = f"size={Path(unbroken.location).stat().st_size * 3 // 2}"
    mount = ["mount", "--types", "tmpfs", "--options", room, "none", tmp_path]
    if os.geteuid() or subprocess.run(mount).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        job = replace(tiny_job("pctnet", QUICK, compute=EVERY_STEP), runs=str(tmp_path))
        with pytest.raises(UserError, match=r"No space left.*\nEarlier checkpoints are kept"):
            running.run(job)
        assert len(list(Path(job.folder).iterdir())) == len(kept(job)) == 1
        subprocess.run(["mount", "--options", "remount,size=9m", tmp_path], check=True)
        assert_same_run(running.run(job), unbroken)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_init_from_fine_tunes_a_model(tiny_job, seeded_model, running, tmp_path):
    job = tiny_job("casd", QUICK | {"training": {"steps": 1}}, seed=5)
    start = seeded_model(job.blueprint)
    job = replace(job, init_from=str(start))
    export(job, running.run(job), tmp_path / "tuned", tmp_path / "curves.csv")
    before, after = (load_model(folder).state_dict() for folder in (start, tmp_path / "tuned"))
    # Adam's first update is the learning rate, or less.
    furthest = max((after[key] - before[key]).abs().max().item() for key in before)
    assert furthest == pytest.approx(1e-3, rel=0.01)


def test_init_from_refuses_a_model_of_other_settings(tiny_job, seeded_model, running):
    released = seeded_model(tiny_job("casd", preset="released").blueprint)
    with pytest.raises(UserError, match=r"casd\.afn_divisor is variance there and std here"):
        running.run(replace(tiny_job("casd"), init_from=str(released)))
    with pytest.raises(UserError, match="holds a casd model; pctnet cannot use it"):
        running.run(replace(tiny_job("pctnet"), init_from=str(released)))


def test_isnet_leaves_its_pctnet_as_it_was_given(tiny_job, seeded_generator, running, tmp_path):
    blueprint = tiny_job("pctnet").blueprint
    given = seeded_generator(blueprint).state_dict()
    save_model(tmp_path / "pctnet", blueprint, given, {})
    job = replace(tiny_job("isnet", QUICK, seed=5), pctnet=str(tmp_path / "pctnet"))
    trained = running.run(job).under("generator")
    torch.testing.assert_close({key: trained[key] for key in given}, given, rtol=0, atol=0)
