"""The `settings` stage: finds before any work what would otherwise stop, or spoil, a later one."""

from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from pipeline import files
from pipeline.annotation.folder import holds_annotator
from pipeline.config import layout
from pipeline.config.evaluation import SHORTEST_SIDE
from pipeline.config.settings import JobName, Settings
from pipeline.errors import UserError
from pipeline.evaluation.protocols import PROTOCOLS

# Each is a key and what is wrong with its value.
Problems = Iterator[tuple[str, str]]


def check_settings(settings: Settings) -> None:
    _report(settings, _paths, _annotator, _sizes, _jobs, _scagan_start, _store)


def check_sizes(settings: Settings) -> None:
    """For values from a command line or a sweep, which the stage has not seen."""
    _report(settings, _sizes)


def _report(settings: Settings, *checks: Callable[[Settings], Problems]) -> None:
    if lines := [f"\n  {key}: {problem}" for check in checks for key, problem in check(settings)]:
        raise UserError("params.yaml needs correcting:" + "".join(lines))


def _paths(settings: Settings) -> Problems:
    path = settings.data.path
    if path.startswith("~"):
        yield "data.path", f"DVC does not expand ~. Write {files.absolute(path)}"
    elif not settings.data.is_generated and not files.is_folder(path):
        yield "data.path", f"there is no folder {path}"
    for name, file in settings.backbones.files.items():
        if not files.is_file(file):
            yield f"backbones.files.{name}", f"there is no file {file}"


def _annotator(settings: Settings) -> Problems:
    if folder := settings.annotator.folder:
        if problem := _deleted_by_dvc(folder, [layout.ANNOTATOR]):
            yield "annotator.folder", problem
        elif not holds_annotator(folder):
            yield "annotator.folder", f"{folder} holds no annotator"
    elif settings.annotator.backend == "transformers" and not find_spec("transformers"):
        yield "annotator.backend", "it needs an extra: pip install 'posewright[annotators]'"


def _deleted_by_dvc(folder: str, outputs: Iterable[str]) -> str | None:
    place = Path(files.absolute(folder)).resolve()
    if any(place.is_relative_to(Path(output).resolve()) for output in outputs):
        return f"DVC deletes {folder} before training. Copy it elsewhere, and name the copy."
    return None


def _sizes(settings: Settings) -> Problems:
    side = max(min(inputs.size) for inputs in (settings.casd.inputs, settings.scagan.inputs))
    if side > settings.data.shorter_side:
        yield "data.shorter_side", f"photos would be stored too small. Set it to {side} or more."
    evaluation = settings.evaluation
    for metric in evaluation.metrics:
        least = SHORTEST_SIDE.get(metric, 0)
        if min(PROTOCOLS[evaluation.protocol].size or evaluation.size) < least:
            yield "evaluation.size", f"{metric} needs at least {least} pixels a side."


def _jobs(settings: Settings) -> Problems:
    workers, runs = settings.compute.worker_range, settings.compute.runs_location
    for job in get_args(JobName):
        training = settings.phase(job).training
        if workers and workers[0] > training.batch:
            fix = f"Use auto or a range, or raise {job}.training.batch."
            yield "compute.workers", f"more workers than {job}'s {training.batch} pairs. {fix}"
        if training.resume_from and not files.is_folder(f"{runs}/{training.resume_from}"):
            yield f"{job}.training.resume_from", f"{runs} has no run {training.resume_from}"
        if training.init_from and (problem := _unfit_start(settings, job, training.init_from)):
            yield f"{job}.training.init_from", problem


def _unfit_start(settings: Settings, job: JobName, folder: str) -> str | None:
    outputs = [f"{layout.MODELS}/{name}" for name in ("pctnet", *layout.FINAL_MODELS)]
    if problem := _deleted_by_dvc(folder, outputs):
        return problem
    if not files.is_folder(folder):
        return f"there is no folder {folder}"
    from pipeline.train.start import check_start  # imports torch

    try:
        check_start(settings.blueprint(job), folder)
    except UserError as error:
        return str(error)
    return None


def _scagan_start(settings: Settings) -> Problems:
    """IS-Net always takes the PCT-Net that this workspace trained, not the one in its start."""
    pctnet, isnet = settings.pctnet.training, settings.isnet.training
    if not isnet.init_from or not settings.blueprint("isnet").has_pctnet:
        return
    if not pctnet.init_from or (not isnet.steps and pctnet.init_from != isnet.init_from):
        yield "pctnet.training.init_from", f"set it to {isnet.init_from} too, to keep its PCT-Net."
    if pctnet.steps and not isnet.steps:
        yield "pctnet.training.steps", "set it to 0 too, or IS-Net gets edges that it never saw."


def _store(settings: Settings) -> Problems:
    if settings.tracking.uri:
        from pipeline.integrations.store import open_experiment  # imports MLflow

        try:
            open_experiment(settings.tracking)
        except UserError as error:
            yield "tracking.uri", str(error)
