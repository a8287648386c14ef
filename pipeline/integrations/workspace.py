"""Writes a DVC workspace whose code is this installed package."""

import compileall
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files
from pipeline.config.layout import PACKAGE, TEMPLATE
from pipeline.config.presets import PAPER_DEMO, preset_values
from pipeline.config.settings import Preset
from pipeline.errors import UserError
from pipeline.integrations.dvc_stage import DVC_FILES, outputs_of, read_stages

_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")
_PATTERNS = ("stages/*.py", "sweeps/*.yaml")


def write_workspace(folder: Path, profile: str, preset: Preset, data: str | None) -> None:
    found = (file for pattern in _PATTERNS for file in TEMPLATE.glob(pattern))
    names = [*_FILES, *(str(file.relative_to(TEMPLATE)) for file in found)]
    if (profile, preset) != ("demo", "improved"):  # these sweeps start from that one's values
        names = [name for name in names if not name.startswith("sweeps/improved_")]
    # DVC deletes these before it runs their stage.
    outputs = [output for entry in read_stages(TEMPLATE).values() for output in outputs_of(entry)]
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a new or empty folder.")
    if taken := [name for name in (*names, *outputs) if (folder / name).exists()]:
        raise UserError(f"{folder} already has {taken[0]}. Give a new or empty folder.")
    if data is not None:
        data = files.absolute(data)
        _check_data(data, folder)
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(TEMPLATE / name, folder / name)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error}") from error

    with _edited(folder / "params.yaml") as params:
        _follow_preset(params, preset, profile)
        params["data"]["path"] = data or params["data"]["path"]
    for file in DVC_FILES:
        with _edited(folder / file) as pipeline:
            pipeline["vars"][0].update(code=str(PACKAGE), python=shlex.quote(sys.executable))
    # .dvcignore has no say outside the workspace, so bytecode that appeared later would look like
    # a change of code.
    compileall.compile_dir(PACKAGE, quiet=2)
    if shutil.which("git"):
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    else:
        with (folder / ".dvc/config").open("a") as config:
            config.write("    no_scm = true\n")


def _check_data(data: str, folder: Path) -> None:
    if not files.is_folder(data):
        raise UserError(f"--data: there is no folder {data}.")
    if files.lies_in(folder, data):
        raise UserError(f"{folder} lies inside the data set. Put the workspace beside it.")


@contextmanager
def _edited(file: Path) -> Iterator[Any]:
    """A YAML file's content, written back with its comments."""
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    content = yaml.load(file)
    yield content
    yaml.dump(content, file)


def _follow_preset(params: MutableMapping[str, Any], preset: Preset, profile: str) -> None:
    if profile == "full":
        _rewrite(params, preset_values(preset))
    elif preset != params["preset"]:
        params["preset"] = preset
        for job, sections in PAPER_DEMO.items():
            for name, values in sections.items():
                params[job][name].update(values)


def _rewrite(written: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in written.items():
        if isinstance(value, MutableMapping):
            _rewrite(value, values[key])
        elif isinstance(value, list):
            value.clear()
            value.extend(values[key])
        elif value != values[key]:
            written[key] = values[key]
