"""What a run leaves in MLflow."""

from pathlib import Path

import pytest

from pipeline import load
from pipeline.integrations.registry import beats
from pipeline.integrations.store import mlflow

pytestmark = pytest.mark.xdist_group("workspace")


@pytest.fixture
def client(finished):
    uri = f"sqlite:///{finished.folder}/mlflow.db"
    return mlflow.MlflowClient(uri, uri)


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
    early = "pairs_per_second", "loss/l1", "loss/attention"
    late = "lpips", "perceptual", "contextual", "adversarial", "pose_discriminator"
    for name in (*early, *(f"loss/{term}" for term in late)):
        steps = [metric.step for metric in client.get_metric_history(run.info.run_id, name)]
        assert sorted(steps) == list(range(3 if name in early else 24, 43, 3))
    assert len(client.get_metric_history(run.info.run_id, "validation/lpips_vgg")) == 2
    assert len(client.list_artifacts(run.info.run_id, "validation")) == 2


@pytest.mark.slow
def test_nothing_is_pickled(finished):
    suffixes = {file.suffix for file in (finished.folder / "mlruns").rglob("*")}
    assert ".safetensors" in suffixes
    assert not suffixes & {".pkl", ".pickle", ".pt", ".pth"}


@pytest.mark.slow
def test_transfer_takes_a_registry_uri(finished, tmp_path):
    data = finished.folder / "data/mannequins"
    source, target = sorted((data / "test").iterdir())[:2]
    parsing = data / f"semantic_merge3/{source.stem}.png"
    own, pose = (f"{data}/fasion-resize-annotation-test.csv#{one.name}" for one in (source, target))
    options = "--source", source, "--source-pose", own, "--source-parsing", parsing, "--pose", pose
    finished.posewright("transfer", "models:/casd@champion", *options, "--out", tmp_path / "a.png")
    model = load(finished.folder / "models/casd")
    expected = model.transfer(model.person(source, own, parsing), pose)
    assert (tmp_path / "a.png").read_bytes() == expected.png()


@pytest.mark.slow
def test_a_version_has_its_card_and_its_annotator(finished, client):
    version = client.get_model_version_by_alias("scagan", "champion")
    stored = client.get_model_version_download_uri("scagan", version.version)
    packed = Path(mlflow.artifacts.download_artifacts(stored))
    assert (packed / "artifacts/MODEL_CARD.md").read_text() == version.description
    scores = finished.json("reports/metrics.json")
    ssim = f"| {scores['scagan']['ssim']:.4f} | {scores['copy_source']['ssim']:.4f} |"
    for expected in ("# SCA-GAN", "mannequins", "| test | 6 | 6 |", ssim, "## Limits", "consent"):
        assert expected in version.description
    own = finished.folder / "models/annotator/head.safetensors"
    assert (packed / "artifacts/annotator/head.safetensors").read_bytes() == own.read_bytes()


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
