"""What a run leaves in MLflow."""

import base64
import io
import json
import socket
import urllib.request
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from pipeline.data.reading.keypoints import parse_openpose
from pipeline.inference.model import Model
from pipeline.inference.poses import read_pose
from pipeline.integrations.registry import beats
from pipeline.integrations.store import mlflow

pytestmark = pytest.mark.xdist_group("workspace")


@pytest.fixture
def client(finished):
    uri = f"sqlite:///{finished.folder}/mlflow.db"
    return mlflow.MlflowClient(uri, uri)


@pytest.fixture
def request_files(finished, tmp_path):
    """A test photo, its parsing, and its own and another pose as OpenPose files."""
    data = finished.folder / "data/mannequins"
    source, target = sorted((data / "test").iterdir())[:2]
    found = {"source": source, "source_parsing": data / f"semantic_merge3/{source.stem}.png"}
    for key, photo in (("source_pose", source), ("pose", target)):
        table = f"{data}/fasion-resize-annotation-test.csv#{photo.name}"
        joints = read_pose(table, source.name, of_source=False)
        rows = np.nan_to_num(np.c_[joints, np.isfinite(joints[:, 0])])
        found[key] = tmp_path / f"{key}.json"
        found[key].write_text(
            json.dumps({"people": [{"pose_keypoints_2d": rows.ravel().tolist()}]})
        )
    return found


@pytest.mark.slow
def test_a_version_leads_to_its_run_with_all_that_was_measured(finished, client):
    version = client.get_model_version_by_alias("casd", "champion")
    run = client.get_run(version.run_id)
    assert run.info.run_name == finished.run_name("casd")
    assert run.info.status == "FINISHED"
    assert run.data.params["training.steps"] == "42"
    commit = finished.run("git", "rev-parse", "HEAD").strip()
    assert run.data.tags["mlflow.source.git.commit"] == version.tags["commit"] == commit
    origin = finished.json("models/casd/config.json")["origin"]
    assert run.data.tags["data_hash"] == origin["data_hash"]
    scores = finished.json("reports/metrics.json")["casd"]
    assert run.data.metrics["test/default/ssim"] == scores["ssim"]
    terms = "adversarial", "l1", "perceptual", "contextual", "lpips", "attention"
    for name in ("pairs_per_second", "loss/pose_discriminator", *(f"loss/{t}" for t in terms)):
        steps = [metric.step for metric in client.get_metric_history(run.info.run_id, name)]
        assert sorted(steps) == list(range(3, 43, 3))
    assert len(client.get_metric_history(run.info.run_id, "validation/lpips_vgg")) == 2
    assert len(client.list_artifacts(run.info.run_id, "validation")) == 2


@pytest.mark.slow
def test_nothing_is_pickled(finished):
    suffixes = {file.suffix for file in (finished.folder / "mlruns").rglob("*")}
    assert ".safetensors" in suffixes
    assert not suffixes & {".pkl", ".pickle", ".pt", ".pth"}


@pytest.mark.slow
def test_transfer_takes_a_registry_uri(finished, request_files, tmp_path):
    options = [f"--{key.replace('_', '-')}={file}" for key, file in request_files.items()]
    for model, out in (("models:/casd@champion", "uri.png"), ("models/casd", "folder.png")):
        finished.posewright("transfer", model, *options, "--out", tmp_path / out)
    assert (tmp_path / "uri.png").read_bytes() == (tmp_path / "folder.png").read_bytes()


@pytest.mark.slow
def test_mlflow_serves_a_registered_model(finished, copy, request_files):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = f"PATH={copy.python.parent}:{mlflow.__file__.partition('/lib/')[0]}/bin:/usr/bin:/bin"
    serve = "models", "serve", "-m", "models:/scagan@champion", "--env-manager", "local"
    quiet = "MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI="
    server = copy.start("env", path, *quiet, copy.python, "-m", "mlflow", *serve, "--port", port)
    local = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def answers():
        assert server.poll() is None, server.stdout.read()
        with suppress(OSError):
            return local.open(f"http://127.0.0.1:{port}/ping").status == 200

    copy.wait_for(answers)
    poses = {key: request_files[key].read_text() for key in ("pose", "source_pose")}
    record = poses | {"source": base64.b64encode(request_files["source"].read_bytes()).decode()}
    body = json.dumps({"dataframe_records": [record], "params": {"seed": 3}}).encode()
    headers = {"Content-Type": "application/json"}
    call = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)
    image = base64.b64decode(json.load(local.open(call))["predictions"][0]["image"])

    expected = Model.load(finished.folder / "models/scagan").transfer(
        Image.open(request_files["source"]),
        **{key: parse_openpose(text, key) for key, text in poses.items()},
        seed=3,
    )
    assert np.array_equal(Image.open(io.BytesIO(image)), expected.image)


def tags(score, basis="a"):
    return {"validation_lpips_vgg": str(score), "validation_basis": basis}


@pytest.mark.parametrize(
    ("challenger", "holder", "wins"),
    [
        (tags(0.3), None, True),
        (tags(0.2), tags(0.3), True),
        (tags(0.3), tags(0.3), False),
        (tags(0.2, "b"), tags(0.3), False),
        ({"validation_basis": "a"}, None, False),
    ],
)
def test_the_champion_falls_only_to_a_better_score_on_the_same_pairs(challenger, holder, wins):
    assert beats(challenger, holder) is wins
