"""`stages/ablate.py`, with real Ray Tune and MLflow."""

import os
import re
import signal

import pytest
from PIL import Image

from pipeline.integrations.store import mlflow

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workspace")]

SEARCH = """
model: casd
at_once: 1
set: {casd.training.steps: 20, casd.training.warmup_steps: 0, tracking.validate_every: 10}
early_stopping: {grace_steps: 10, factor: 4}
variants:
  learns: {}
  sleeps | a:
    casd: {training: {learning_rate: 1e-9, muon_rate: 0}, network: {source_attention: false}}
  diverges: {casd.training.learning_rate: 1e30, casd.training.steps: 10}
"""
ABLATION = """
model: scagan
seeds: [0]
at_once: 1  # with all the cores, a trial rounds as the stage did
scored_on: test
set: {evaluation.metrics: [ssim, lpips_vgg], pctnet.training.fresh: 1}
variants:
  SPADE ResBlk: {isnet.network.block: spade}
  full model: {}
"""


def nested_runs(space, name):
    client = mlflow.MlflowClient(f"sqlite:///{space.folder}/mlflow.db")
    [parent] = client.search_runs(["1"], f"tags.mlflow.runName = 'sweep {name}'")
    return client.search_runs(["1"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")


def test_a_search_resumes_survives_a_failed_trial_and_stops_a_poor_one(copy):
    (copy.folder / "search.yaml").write_text(SEARCH)
    command = copy.python, "stages/ablate.py", "search.yaml"
    first = copy.start(*command)
    copy.wait_for(lambda: first.poll() or any(copy.folder.glob(f"runs/sweep-*/{'?' * 12}.json")))
    assert not copy.addresses_beyond_loopback()
    os.killpg(first.pid, signal.SIGKILL)
    copy.end_processes()
    assert "3 trials, of which 3" in first.communicate()[0]

    output = copy.run(*command)
    assert "3 trials, of which 2 are still to run" in output
    assert "Traceback" not in output
    learns, sleeps, diverges = copy.json("reports/sweeps/search/trials.json")
    assert [scores["step"] for scores in learns["validations"]] == [10, 20]
    assert "not finite" in diverges["error"]
    assert (sleeps["status"], sleeps["validations"][-1]["step"]) == ("stopped", 10)
    assert not any(trial["test"] for trial in (learns, diverges, sleeps))
    table = (copy.folder / "reports/sweeps/search/table.md").read_text()
    assert re.findall(r"^\| (.+?) \| ", table, re.M)[2:] == ["learns", r"sleeps \| a", "diverges"]
    statuses = {run.info.run_name: run.info.status for run in nested_runs(copy, "search")}
    assert statuses == {
        "learns, seed 0": "FINISHED",
        "diverges, seed 0": "FAILED",
        "sleeps | a, seed 0": "KILLED",
    }
    assert not copy.processes()


def test_an_ablation_is_a_dvc_target_whose_variants_share_a_pctnet(finished, copy):
    (copy.folder / "sweeps/scagan.yaml").write_text(ABLATION)
    copy.repro("--single-item", "sweeps/dvc.yaml:ablate_scagan")
    assert len(list(copy.folder.glob("runs/pctnet-*"))) == 2
    trials = copy.json("reports/sweeps/scagan/trials.json")
    ssim = [trial["test"]["ssim"]["value"] for trial in trials]
    assert ssim[1] == pytest.approx(finished.json("reports/metrics.json")["scagan"]["ssim"])
    assert (
        trials[1]["test"]["pck"]["value"] == finished.json("reports/metrics.json")["scagan"]["pck"]
    )
    assert (copy.folder / "reports/sweeps/scagan/progress.png").is_file()
    table = (copy.folder / "reports/sweeps/scagan/table.md").read_text()
    assert f"| SPADE ResBlk | {ssim[0]:.4f} |" in table
    with Image.open(copy.folder / "reports/sweeps/scagan/grid.png") as grid:
        assert grid.height == 5 * 130  # source, pose, target and two variants
    logged = [run.data.metrics.get("test/default/ssim", 0) for run in nested_runs(copy, "scagan")]
    assert sorted(logged) == sorted([0, *ssim])
