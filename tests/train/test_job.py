import shutil
import sysconfig
from dataclasses import replace

import pytest

from pipeline.config import layout
from pipeline.config.params import make_settings
from pipeline.errors import UserError
from pipeline.nn.device import choose_device
from pipeline.train.start import compiles


@pytest.mark.parametrize(
    "change",
    [
        {"phase": {"training": {"learning_rate": 5e-4}}},
        {"phase": {"training": {"fresh": 1}}},
        {"phase": {"losses": {"l1": 2}}},
        {"phase": {"network": {"key_gradient": False}}},
        {"seed": 1},
    ],
    ids=str,
)
def test_other_mathematics_is_another_run(tiny_job, change):
    assert tiny_job("casd", **change).name != tiny_job("casd").name


@pytest.mark.parametrize(
    "change",
    [
        {"compute": {"workers": 2, "checkpoint_every": 7, "runs": "elsewhere"}},
        {"tracking": {"log_every": 1, "experiment": "other"}},
        {"edges": {"sigma": 2}},
        {"isnet": {"training": {"learning_rate": 5e-4}}},
    ],
    ids=str,
)
def test_workers_logging_and_other_models_keep_the_name(tiny_job, change):
    assert tiny_job("casd", **change).name == tiny_job("casd").name


def test_data_counts_by_content_and_not_by_place(tiny_job, stored_data, tmp_path):
    job = tiny_job("casd")
    assert replace(job, data=shutil.copytree(job.data, str(tmp_path / "moved"))).name == job.name
    assert replace(job, data=stored_data(1)).name != job.name


def test_a_job_notices_that_its_data_were_replaced(tiny_job, stored_data, tmp_path):
    job = replace(tiny_job("casd"), data=shutil.copytree(stored_data(0), str(tmp_path / "data")))
    job.check_data()
    shutil.copytree(stored_data(1), job.data, dirs_exist_ok=True)
    with pytest.raises(UserError, match="has changed since casd-"):
        job.check_data()


@pytest.mark.parametrize(
    ("model", "changes", "most"),
    [
        ("casd", {}, 16),
        ("casd", {"preset": "released"}, 2),
        ("pctnet", {}, 3),
        ("isnet", {}, 16),
        ("isnet", {"phase": {"network": {"encoder_norm": "batch"}}}, 5),
    ],
)
def test_batch_statistics_limit_the_automatic_workers(tiny_job, model, changes, most):
    phase = changes.get("phase", {}) | {"training": {"batch": 16}}
    assert tiny_job(model, **changes | {"phase": phase}).most_workers == most


def test_starting_weights_count_by_content_and_not_by_place(tiny_job, seeded_model):
    job = tiny_job("pctnet")
    first, second = (replace(job, init_from=str(seeded_model(job.blueprint))) for _ in range(2))
    assert first.name == second.name != job.name


def test_changed_code_renames_only_the_models_that_use_it(tiny_job, tmp_path, monkeypatch):
    def names():
        return {model: tiny_job(model).name for model in ("casd", "pctnet", "isnet")}

    package = shutil.copytree(layout.PACKAGE, tmp_path / "pipeline")
    monkeypatch.setattr(layout, "PACKAGE", package)
    for file, users in {
        "models/casd/attention.py": {"casd"},
        "models/pctnet/generator.py": {"pctnet", "isnet"},
        "losses/contextual.py": {"casd", "pctnet", "isnet"},
        "cli/transfer.py": set(),
    }.items():
        before = names()
        (package / file).write_text("changed = True\n")
        assert {model for model, name in names().items() if name != before[model]} == users


@pytest.mark.parametrize(
    ("wanted", "steps", "compiler", "expected"),
    [
        ("auto", 330_000, True, True),
        ("auto", 10, True, False),
        ("auto", 330_000, False, False),
        ("auto", 330_000, "no headers", False),
        (True, 10, True, True),
        (False, 330_000, True, False),
    ],
)
def test_only_a_long_run_is_compiled(tmp_path, monkeypatch, wanted, steps, compiler, expected):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: tmp_path)
    if compiler != "no headers":
        (tmp_path / "Python.h").touch()
    if compiler:
        (tmp_path / "g++").touch(0o755)
    changes = {"compute": {"compile": wanted}, "casd": {"training": {"steps": steps}}}
    assert compiles(make_settings(changes), "casd", choose_device("cpu", "bf16")) is expected
    assert compiles(make_settings(changes), "casd", choose_device("cpu", "fp32")) is (
        wanted is True
    )
