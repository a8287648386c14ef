"""Imports point down the layers, and dvc.yaml names the code that its stages' results depend on."""

import ast
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.train.job import code_files

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "pipeline"
LAYERS = [
    *("__init__", "cli", "studio", "integrations", "benchmark", "inference", "evaluation"),
    *("annotation", "train", "data", "models", "losses", "nn", "config", "batch", "body"),
    *("progress", "lease", "cache", "background", "files", "errors"),
]
MODULES = sorted(PACKAGE.rglob("*.py"))


def layer_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_down():
    upward = [
        (file, name)
        for file in MODULES
        for name in imports(file)
        if name[0] == "pipeline" and LAYERS.index(name[1]) < LAYERS.index(layer_of(file))
    ]
    assert not upward


def test_only_integrations_import_ray_mlflow_or_dvc():
    users = {
        layer_of(file)
        for file in MODULES
        if any(name[0] in ("ray", "mlflow", "dvc") for name in imports(file))
    }
    assert users == {"integrations"}


def code_of(stage):
    listed = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"][stage]["deps"]
    paths = [PACKAGE / dep.removeprefix("${code}/") for dep in listed if dep.startswith("${code}")]
    assert all(path.exists() for path in paths)
    return {file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}


@pytest.mark.parametrize("model", ["casd", "pctnet", "isnet"])
def test_a_training_stage_depends_on_all_code_in_its_runs_name(model):
    assert PACKAGE / f"models/{model}/generator.py" in code_files(model)
    assert set(code_files(model)) <= code_of(f"train_{model}")


def test_neither_method_depends_on_the_others_code():
    assert not {file.parent.name for file in code_of("train_casd")} & {"pctnet", "isnet"}
    assert "casd" not in {file.parent.name for file in code_of("train_isnet")}
