import pytest

from pipeline.config.params import make_settings, read_params, read_yaml
from pipeline.config.presets import PRESETS
from pipeline.config.sweep import plan_trials, read_sweep
from pipeline.errors import UserError
from pipeline.integrations.workspace import write_workspace


@pytest.mark.parametrize("preset", PRESETS)
def test_the_full_profile_is_the_presets_own_settings(tmp_path, preset):
    write_workspace(tmp_path, "full", preset, None)
    assert read_params(tmp_path / "params.yaml") == make_settings({"preset": preset})


def test_the_demo_follows_a_preset_and_finds_its_data_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    write_workspace(tmp_path / "work", "demo", "released", "photos")
    settings = read_params(tmp_path / "work/params.yaml")
    assert settings.data.path == str(tmp_path / "photos")
    assert settings.casd.network.afn_divisor == "variance"
    assert settings.casd.inputs.size == (64, 48)
    assert settings.pctnet.losses.contextual == 0


@pytest.mark.parametrize(("model", "jobs"), [("casd", ["casd"]), ("scagan", ["pctnet", "isnet"])])
def test_improved_is_compared_with_the_papers_own_demo(tmp_path, model, jobs):
    for preset in ("paper", "improved"):
        write_workspace(tmp_path / preset, "demo", preset, None)
    assert not list(tmp_path.glob("paper/sweeps/improved*"))
    sweep = read_sweep(tmp_path / f"improved/sweeps/improved_{model}.yaml")
    trial = plan_trials(sweep, read_yaml(tmp_path / "improved/params.yaml"), {})[0].settings
    paper = read_params(tmp_path / "paper/params.yaml")
    for name in jobs:
        assert trial.phase(name) == paper.phase(name)
        assert not paper.phase(name).network.source_attention
        assert not paper.phase(name).training.muon_rate


@pytest.mark.parametrize("name", ["params.yaml", "data/parsing", "models/casd"])
def test_nothing_that_a_run_would_replace_may_be_there(tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    with pytest.raises(UserError, match=f"already has {name}"):
        write_workspace(tmp_path, "demo", "paper", None)
    assert not (tmp_path / "dvc.yaml").exists()
