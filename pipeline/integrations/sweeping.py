"""The `ablate` stage: plans a sweep, runs its trials, and reports them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline import files
from pipeline.annotation.filling import Filler
from pipeline.config import layout
from pipeline.config.data import MANNEQUINS
from pipeline.config.params import parse_changes, read_params, read_yaml
from pipeline.config.settings import Settings, Tracking
from pipeline.config.sweep import Sweep, Trial, plan_trials, read_sweep
from pipeline.data.label_layers import write_parsing, write_poses
from pipeline.data.mannequins import write_mannequins
from pipeline.data.photo_layer import write_photos
from pipeline.data.shards import PARSING, PHOTOS, POSE, SPLITS, data_hash, read_pairs
from pipeline.errors import UserError
from pipeline.evaluation.evaluate import score_models
from pipeline.evaluation.exam import Exam
from pipeline.evaluation.sweep_outcome import Outcome
from pipeline.evaluation.sweep_report import write_sweep_report
from pipeline.integrations.cluster import connected
from pipeline.integrations.evaluating import scoring_workers
from pipeline.integrations.fan_out import over_cores
from pipeline.integrations.store import plain_store_errors, tracking_uri
from pipeline.integrations.tracking import TrackedRun
from pipeline.integrations.training import check_job
from pipeline.integrations.trials import Plan, run_trials
from pipeline.lease import lease
from pipeline.models.folder import read_config
from pipeline.nn.weights import store_weights
from pipeline.train.job import Job


def sweep_stage(arguments: Sequence[str], settings: Settings, places: layout.Places) -> str | None:
    """Returns what went wrong after the report was written, which is stored all the same."""
    file = _sweep_file(arguments)
    sweep = read_sweep(file)
    trials = plan_trials(sweep, read_yaml(Path("params.yaml")), parse_changes(arguments[1:]))
    # Trials run in another folder.
    uri, stored = tracking_uri(settings.tracking), _stored_from(read_params())
    plans = [_plan(sweep, trial, uri, stored, places) for trial in trials]
    _check(sweep, plans)
    choices = sweep.model_dump(include={"metric", "early_stopping"})
    name = f"sweep-{sweep.model}-{files.fingerprint([choices, [p.key for p in plans]])[:12]}"
    folder, tracking = f"{settings.compute.runs_location}/{name}", plans[0].job.settings.tracking
    with lease(f"{folder}/lease.json", name):
        with plain_store_errors():
            parent = TrackedRun(tracking, name, {"mlflow.runName": f"sweep {file.stem}"})
            parent.client.update_run(parent.id, status="RUNNING")
        # Without it, Ray Train never gives back the cores of a trial that was stopped.
        with connected(state_api=True):
            tags = {"sweep": name, "mlflow.parentRunId": parent.id}
            outcomes = run_trials(sweep, plans, folder, tags)
        if sweep.scored_on == "test":
            _score_on_test(outcomes, trials[0].settings, plans[0].job, places)
        report = places.output(f"{layout.SWEEPS}/{file.stem}")
        print(write_sweep_report(sweep, outcomes, [plan.job.data for plan in plans], report))
        try:
            with plain_store_errors():
                _log(parent, name, outcomes, report, tracking)
        except UserError as error:
            return str(error)
    print(f"The table, a plot and a picture grid are in {layout.SWEEPS}/{file.stem}.")
    failed = sum(outcome.status == "failed" for outcome in outcomes)
    # A search expects some trials to diverge. A paper's table needs all of its rows.
    if failed == len(outcomes) or (failed and sweep.scored_on == "test"):
        return f"{failed} of {len(outcomes)} trials failed. The same command retries them."
    return None


def _sweep_file(arguments: Sequence[str]) -> Path:
    word = arguments[0] if arguments else ""
    for file in (Path(word), Path("sweeps", f"{word}.yaml")):
        if file.is_file():
            return file
    known = " ".join(sorted({file.stem for file in Path("sweeps").glob("*.yaml")} - {"dvc"}))
    raise UserError(f"Name a YAML file, or a sweep in sweeps/ ({known}), not “{word}”.")


def _plan(sweep: Sweep, trial: Trial, uri: str, stored: Any, places: layout.Places) -> Plan:
    tracking = trial.settings.tracking.model_copy(update={"uri": uri})
    settings = trial.settings.model_copy(update={"tracking": tracking})
    if _stored_from(settings) != stored:
        places = _store_own_data(settings, places)
    if sweep.model == "casd":
        return Plan(trial.label, Job.in_workspace("casd", settings, places), None)
    job = replace(Job.in_workspace("isnet", settings, places), pctnet=None)
    first = Job.in_workspace("pctnet", settings, places) if job.blueprint.has_pctnet else None
    return Plan(trial.label, job, first)


def _stored_from(settings: Settings) -> Any:
    """The settings that decide the stored data and weights. Edges can be computed on the way."""
    return settings.model_dump(mode="json", include={"data", "mannequins", "backbones"})


def _store_own_data(settings: Settings, usual: layout.Places) -> layout.Places:
    """For trials that vary those settings. Changes to the data set show in its `usual` layers."""
    hashes = [
        data_hash(usual.input(layout.DATA), (PHOTOS, POSE, PARSING), split) for split in SPLITS
    ]
    key = files.fingerprint([_stored_from(settings), hashes])[:12]
    root = f"{settings.compute.runs_location}/data-{key}"
    places, backbones = layout.Places(root, root), settings.backbones
    with lease(f"{root}/lease.json", root):
        if not files.is_file(f"{root}/{layout.TRAINING_WEIGHTS}/origins.json"):
            if settings.data.is_generated:
                mannequins = settings.mannequins.model_dump()
                write_mannequins(places.output(MANNEQUINS), **mannequins, spread=over_cores)
            filler = Filler.in_workspace(settings, usual)
            write_photos(settings.data, places, over_cores, settings.annotator.is_on)
            write_poses(settings.data, places, over_cores, filler.joints if filler else None)
            write_parsing(settings.data, places, over_cores, filler.regions if filler else None)
            weights = places.output(layout.TRAINING_WEIGHTS)
            store_weights(backbones.for_training, weights, backbones.files)
    return places


def _check(sweep: Sweep, plans: list[Plan]) -> None:
    for plan in plans:
        for job in filter(None, (plan.pctnet, plan.job)):
            check_job(job)
    roots = {plan.job.data for plan in plans}
    if not all(len(read_pairs(data, sweep.scored_on)) for data in roots):
        raise UserError(f"The sweep is scored on {sweep.scored_on} pairs, and there are none.")
    every = max(plan.job.settings.tracking.validate_every for plan in plans)
    if sweep.early_stopping and sweep.early_stopping.grace_steps % every:
        raise UserError(
            f"early_stopping.grace_steps must be a multiple of tracking.validate_every, {every}."
        )


def _score_on_test(
    outcomes: list[Outcome], settings: Settings, job: Job, places: layout.Places
) -> None:
    models = tuple((str(n), outcome.model) for n, outcome in enumerate(outcomes) if outcome.model)
    exam = replace(Exam.in_workspace(settings, places), data=job.data, models=models)
    with scoring_workers(settings.compute) as spread:
        for number, scores in score_models(exam, spread).items():
            outcomes[int(number)].test = {name: vars(score) for name, score in scores.items()}


def _log(
    parent: TrackedRun, name: str, outcomes: list[Outcome], report: str, tracking: Tracking
) -> None:
    for outcome in outcomes:
        if outcome.model and outcome.test:
            origin = read_config(outcome.model)[1]
            scores = {f"test/{s['protocol']}/{key}": s["value"] for key, s in outcome.test.items()}
            run = TrackedRun(tracking, f"{name}/{origin['run']}", {})
            run.log([{"step": origin["steps"], **scores}])
    # A trial that was stopped had no time to say so.
    client, experiment = parent.client, parent.client.get_run(parent.id).info.experiment_id
    for child in client.search_runs([experiment], f"tags.sweep = '{name}' and status = 'RUNNING'"):
        client.set_terminated(child.info.run_id, "KILLED")
    client.log_artifacts(parent.id, report)
    client.set_terminated(parent.id)
