"""`dvc repro` as users run it, with real DVC, Ray and MLflow."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pipeline.integrations.store import mlflow

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workspace")]

ROOT = Path(__file__).parents[2]


def stages_run(output):
    return set(re.findall(r"Running stage '(\w+)'", output))


def test_a_run_ends_in_scores_a_report_and_no_process(finished):
    scores = finished.json("reports/metrics.json")
    assert set(scores) == {"casd", "scagan", "copy_source", "mean_image"}
    assert all({"ssim", "psnr", "lpips_vgg", "fid", "pck"} <= set(own) for own in scores.values())
    assert finished.json("models/annotator/config.json")["scores"]["test"]["photos"] == 6
    assert finished.run_name("casd") in (finished.folder / "reports/index.html").read_text()
    assert re.search(r"42/42 .* pairs/s", finished.output)
    assert not re.search("warning|traceback", finished.output, re.IGNORECASE)
    assert not finished.processes()


def test_a_second_run_does_nothing(finished):
    assert not stages_run(finished.repro())


def test_dvc_shows_metrics_and_plots(copy):
    assert "scagan.lpips_vgg" in copy.run(*copy.dvc("metrics", "show"))
    copy.run(*copy.dvc("plots", "show"))
    assert "Generator loss" in (copy.folder / "dvc_plots/index.html").read_text()


def test_an_edge_setting_reruns_scagan_and_not_casd(finished, copy):
    copy.set({"edges": {"sigma": 1.1}})
    assert stages_run(copy.repro()) == {
        *("settings", "edges", "train_pctnet", "train_isnet"),
        *("upload", "evaluate", "register", "report"),
    }
    assert copy.weights("scagan") != finished.weights("scagan")
    versions = copy.json("reports/registered.json")
    assert (versions["casd"]["version"], versions["scagan"]["version"]) == (1, 2)


def test_a_learning_rate_retrains_casd_here_on_two_workers(finished, copy):
    copy.set({"casd": {"training": {"learning_rate": 5e-4}}, "compute": {"workers": 2}})
    output = copy.repro("train_casd")
    # Each checkpoint fails unless all workers hold the same weights.
    assert "on 2 × cpu" in output
    assert "Resuming" not in output
    assert copy.weights("casd") != finished.weights("casd")


def test_changed_code_retrains_casd_and_interruptions_change_nothing(finished, copy):
    source = copy.code / "models/casd/attention.py"
    before = source.read_text()
    source.write_text(before + "# changed\n")
    try:
        _interrupt(copy, 3, lambda dvc: os.killpg(dvc.pid, signal.SIGINT))
        assert "Resuming from step" in _interrupt(copy, 15, lambda dvc: dvc.kill())
        output = _kill_a_worker_as_it_writes(copy)
        assert "train_pctnet" not in copy.run(*copy.dvc("status"))
    finally:
        source.write_text(before)
    assert int(re.search(r"Resuming from step (\d+)", output)[1]) >= 15
    assert copy.run_name("casd") != finished.run_name("casd")
    assert copy.weights("casd") == finished.weights("casd")
    assert len(list((copy.folder / "runs" / copy.run_name("casd")).iterdir())) == 3
    client = mlflow.MlflowClient(f"sqlite:///{copy.folder}/mlflow.db")
    [run] = client.search_runs(["1"], f"tags.run = '{copy.run_name('casd')}'")
    assert run.data.tags["skipped_pairs.test"] == "0"
    history = client.get_metric_history(run.info.run_id, "loss/l1")
    assert sorted(point.step for point in history) == list(range(3, 43, 3))


def _kill_a_worker_as_it_writes(space):
    """Runs `dvc repro` to its end. The worker is halted first, to be sure of the moment."""
    dvc = space.start(*space.dvc("repro", "train_casd"))

    def worker():
        return next((p for p in space.processes() if "RayTrainWorker" in _command(p)), None)

    def writing():
        return set(space.folder.glob("runs/casd-*/step-*.partial")) - left

    left = set(space.folder.glob("runs/casd-*/step-*.partial"))
    space.wait_for(worker)
    process = worker()
    while True:
        assert dvc.poll() is None, dvc.stdout.read()
        if writing():
            process.suspend()
            space.wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
            if writing():
                break
            process.resume()
    process.kill()
    output = dvc.communicate(timeout=300)[0]
    assert dvc.returncode == 0, output
    assert "A worker failed" in output
    return output


def _command(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline()[:1])
    return ""


def _interrupt(space, step, stop):
    """Stops `dvc repro` once a new run has reached a step, and waits for all its processes."""
    old = set(space.folder.glob("runs/casd-*/step-*.safetensors"))

    def reached():
        assert dvc.poll() is None, dvc.stdout.read()
        new = set(space.folder.glob("runs/casd-*/step-*.safetensors")) - old
        return any(int(file.name.split("-")[1]) >= step for file in new)

    dvc = space.start(*space.dvc("repro", "train_casd"))
    space.wait_for(reached)
    started = space.processes()
    assert any("RayTrainWorker" in _command(process) for process in started)
    assert not space.addresses_beyond_loopback()
    stop(dvc)
    space.wait_for(lambda: not any(map(_alive, started)), seconds=30)
    output = dvc.communicate()[0]
    assert dvc.returncode
    assert "Traceback" not in output
    return output


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_setting_changed_during_its_stage_is_not_taken_as_done(copy):
    script = copy.folder / "stages/edges.py"
    edit = "text = Path('params.yaml').read_text().replace('sigma: 0.8', 'sigma: 0.9')"
    save = "Path('params.yaml').write_text(text)"
    script.write_text(f"from pathlib import Path\n{script.read_text()}    {edit}\n    {save}\n")
    assert "edges changed while edges ran" in copy.repro("edges", fails=True)
    assert stages_run(copy.repro("edges")) == {"edges"}


def test_an_imported_model_is_scored_under_a_papers_protocol_and_registered(finished, copy):
    start = {"training": {"init_from": str(finished.folder / "models/casd"), "steps": 0}}
    evaluation = {"protocol": "casd", "metrics": ["ssim", "psnr"]}
    copy.set({"casd": start, "evaluation": evaluation})
    copy.repro()
    assert copy.weights("casd") == finished.weights("casd")
    scores = copy.json("reports/metrics.json")["casd"]
    assert scores["psnr_wrapped"] > scores["psnr"]
    assert copy.json("reports/registered.json")["casd"]["version"] == 2


def test_two_workers_give_the_same_scores(finished, copy):
    copy.set({"compute": {"workers": 2}})
    script = copy.folder / "stages/evaluate.py"
    in_two = "import pipeline.evaluation.evaluate as module\nmodule.PART = 4\n"  # of 6 pairs
    script.write_text(in_two + script.read_text())
    assert re.search("test pairs: 100%.* 2/2", copy.repro("--single-item", "evaluate"))
    one, two = (space.json("reports/metrics.json") for space in (finished, copy))
    for system, scores in one.items():
        assert two[system] == pytest.approx(scores, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"casd": {"training": {"stepz": 3}}}, "casd.training.stepz: unknown key"),
        ({"isnet": {"training": {"batch": "many"}}}, "isnet.training.batch: should be"),
        ({"data": {"path": "/no/such/folder"}}, "data.path: there is no folder /no/such/folder"),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(copy, mistake, message):
    copy.set(mistake)
    output = copy.repro(fails=True)
    assert message in output
    assert "Traceback" not in output
    assert stages_run(output) == {"settings"}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_a_git_url_works(new_workspace):
    space = new_workspace(f"git+{ROOT.as_uri()}")
    assert stages_run(space.repro("edges")) == {"dataset", "shard", "edges"}
    assert space.code.is_relative_to(space.python.parents[1])
