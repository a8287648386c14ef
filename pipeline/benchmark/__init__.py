"""`posewright benchmark`: its rows, each timed in a process of its own."""

import difflib
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from unittest.mock import patch

from pipeline.config.layout import TEMPLATE
from pipeline.config.params import changed, make_settings, read_yaml
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.train import TRAINING_ENVIRONMENT

# Each group is a module with a `measure`. Its rows, and the suffixes that they come with.
_GROUPS = {
    "train": (("casd", "pctnet", "isnet"), ("", ".paper", ".demo")),
    "infer": (("casd", "scagan"), ("", ".paper", ".demo")),
    "load": (("casd", "scagan"), ("", ".demo")),
    "stage": (("shard", "pose", "edges", "parsing"), ("", ".demo")),
    "score": (("pixels", "lpips"), ("", ".demo")),
}
ROWS = [
    f"{group}.{subject}{suffix}"
    for group, (subjects, suffixes) in _GROUPS.items()
    for suffix in suffixes
    for subject in subjects
]


@dataclass(frozen=True)
class Options:
    seconds: float  # that each row is timed for, at least
    batch: int | None
    changes: dict[str, Any]  # to the settings, by dotted key


def chosen(names: Sequence[str]) -> list[str]:
    """Each name is a row or a group. With none, every row."""
    for name in names:
        if name not in ROWS and name not in _GROUPS:
            close = difflib.get_close_matches(name.lower(), ROWS, n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            raise UserError(f"--only: there is no {name}. {hint}Groups: {', '.join(_GROUPS)}.")
    return [row for row in ROWS if not names or row in names or row.partition(".")[0] in names]


def settings_of(row: str, changes: dict[str, Any]) -> Settings:
    if row.endswith(".demo"):
        written = read_yaml(TEMPLATE / "params.yaml")
    else:
        written = {"preset": "paper" if row.endswith(".paper") else "released"}
    return make_settings(changed(written, changes), "The command line")


def run(rows: Sequence[str], options: Options) -> Iterator[tuple[str, dict[str, Any]]]:
    """A new process gives each row a peak memory, and a heap, of its own."""
    settings = {row: settings_of(row, options.changes) for row in rows}
    for row in rows:
        variables = TRAINING_ENVIRONMENT if row.startswith("train.") else {}
        with (
            patch.dict(os.environ, variables),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            try:
                figures = process.submit(measure, row, settings[row], options).result()
            except BrokenProcessPool:
                raise UserError(f"{row} was killed. If memory ran out, lower --batch.") from None
        yield row, figures


def measure(row: str, settings: Settings, options: Options) -> dict[str, Any]:
    import torch

    group, subject, *_ = row.split(".")
    try:
        return import_module(f"{__name__}.{group}").measure(subject, settings, options).figures()
    except torch.OutOfMemoryError:
        raise UserError(f"{row} does not fit in the GPU's memory. Lower --batch.") from None
