"""A sweep's trials under Ray Tune. Each starts the same Ray Train jobs as a training stage."""

import logging
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from pipeline import files
from pipeline.config.sweep import Sweep
from pipeline.errors import UserError
from pipeline.integrations.cluster import ray

# isort: split
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from pipeline.evaluation.sweep_outcome import Outcome
from pipeline.evaluation.validation import METRICS
from pipeline.integrations.resources import working_nodes
from pipeline.integrations.training import trained
from pipeline.progress import progress_bar
from pipeline.train.checkpoint import Checkpoints, Progress
from pipeline.train.export import export
from pipeline.train.job import Job

# Each trial keeps about 2 GB of processes on the head.
MOST_AT_ONCE = 8
# Of a history's entries, only the validations have it.
_TIME = "training_seconds"


@dataclass(frozen=True)
class Plan:
    """A trial's job and, before it, that of its PCT-Net."""

    label: str
    job: Job
    pctnet: Job | None

    @cached_property
    def key(self) -> str:
        """Changes with the mathematics of either."""
        names = [self.job.name, self.pctnet and self.pctnet.name]
        return files.fingerprint([self.label, names])[:12]


def run_trials(
    sweep: Sweep, plans: list[Plan], folder: str, tags: Mapping[str, str]
) -> list[Outcome]:
    """Trials that ended earlier are read from `folder`. The others resume from their checkpoints.

    Tune's own way to resume would unpickle its state, and bring old parameters back.
    """
    records = [f"{folder}/{plan.key}.json" for plan in plans]
    outcomes = [
        Outcome(**files.read_json(record))
        if files.is_file(record)
        else Outcome(plan.label, plan.job.settings.seed)
        for plan, record in zip(plans, records, strict=True)
    ]
    left = [n for n, outcome in enumerate(outcomes) if not _still_stands(outcome)]
    print(f"{len(plans)} trials, of which {len(left)} are still to run.", flush=True)
    if not left:
        return outcomes
    for number in left:
        outcomes[number] = Outcome(plans[number].label, plans[number].job.settings.seed)
    at_once, scheduler = (
        _at_once(sweep, plans[0].job, len(left)),
        _scheduler(sweep, plans, outcomes),
    )
    logging.getLogger("ray.tune").setLevel(logging.ERROR)
    trainable = tune.with_parameters(
        _trial, plans=plans, tags=dict(tags), at_once=at_once, replay=scheduler is not None
    )
    # A trial only drives its jobs. So it takes no core from them, and stays off pre-empted nodes.
    resources = {"CPU": 0, f"node:{ray.util.get_node_ip_address()}": 0.001}
    steps = sum(plans[number].job.phase.training.steps for number in left)
    with (
        tempfile.TemporaryDirectory(prefix="posewright-") as unused,
        progress_bar("sweep", steps, unit="step") as bar,
    ):
        tune.Tuner(
            tune.with_resources(trainable, resources),
            param_space={"number": tune.grid_search(left)},
            tune_config=tune.TuneConfig(
                scheduler=scheduler,
                max_concurrent_trials=at_once,
                # A stopped trial's job ends only with its process.
                reuse_actors=scheduler is None,
            ),
            run_config=tune.RunConfig(
                storage_path=unused,
                verbose=0,
                callbacks=[_Recorder(plans, outcomes, records, bar)],
            ),
        ).fit()
    return outcomes


def _still_stands(outcome: Outcome) -> bool:
    return outcome.status == "stopped" or bool(outcome.model and files.is_folder(outcome.model))


def _at_once(sweep: Sweep, job: Job, trials: int) -> int:
    if sweep.at_once != "auto":
        return min(trials, sweep.at_once)
    nodes, gpus = working_nodes(job.settings.compute)
    devices = gpus or int(sum(node["CPU"] for node in nodes))
    each = min(job.settings.compute.worker_range or [1])
    return max(1, min(trials, devices // each, MOST_AT_ONCE))


def _scheduler(sweep: Sweep, plans: list[Plan], earlier: list[Outcome]) -> ASHAScheduler | None:
    if not sweep.early_stopping:
        return None
    scheduler = ASHAScheduler(
        time_attr="step",
        metric=sweep.metric,
        mode="min" if sweep.metric == "lpips_vgg" else "max",
        max_t=max(sweep.early_stopping.grace_steps, *(p.job.phase.training.steps for p in plans)),
        grace_period=sweep.early_stopping.grace_steps,
        reduction_factor=sweep.early_stopping.factor,
        stop_last_trials=False,
    )
    # After an interruption, new trials still have to beat the old ones.
    controller: Any = None  # ASHA asks it nothing
    for number, outcome in enumerate(earlier):
        trial: Any = SimpleNamespace(trial_id=f"earlier-{number}")
        scheduler.on_trial_add(controller, trial)
        for scores in outcome.validations:
            scheduler.on_trial_result(controller, trial, scores)
    return scheduler


def _trial(
    config: dict[str, Any], plans: list[Plan], tags: dict[str, str], at_once: int, replay: bool
) -> None:
    plan, spent = plans[config["number"]], 0.0  # seconds, on PCT-Net

    def report(kind: str, entry: Any) -> None:
        # A trial that has come to its last step is not stopped there.
        if kind == "entry" and entry["step"] < plan.job.phase.training.steps:
            tune.report(_scores(entry, spent))

    def train(job: Job, title: str, show: Any) -> tuple[str, Progress]:
        name = f"{title}, seed {job.settings.seed}"
        own = tags | {"run": f"{tags['sweep']}/{job.name}", "mlflow.runName": name}
        with trained(job, show, own, at_once) as checkpoint:
            export(job, checkpoint, f"{job.folder}/model", f"{job.folder}/curves.csv")
        return f"{job.folder}/model", checkpoint.progress

    try:
        job = plan.job
        if plan.pctnet:
            # Of the trials that share it, one trains it while the others wait for its lease.
            title = f"PCT-Net on {plan.pctnet.settings.pctnet.network.content}"
            pctnet, progress = train(plan.pctnet, title, lambda *_: None)
            job, spent = replace(job, pctnet=pctnet), progress.seconds
        # ASHA puts a trial's first score on its first rung, so a resumed one starts from there.
        earlier = Checkpoints(job.folder).newest() if replay else None
        for entry in earlier.progress.history if earlier else ():
            report("entry", entry)
        model, progress = train(job, plan.label, report)
    except UserError as error:
        tune.report({"error": str(error)})
    else:
        validations = [_scores(entry, spent) for entry in progress.history if _TIME in entry]
        tune.report({"model": model, "validations": validations})


def _scores(entry: Mapping[str, float], spent: float) -> dict[str, float]:
    if _TIME not in entry:
        return {"step": entry["step"]}
    scores = {name: entry[f"validation/{name}"] for name in METRICS}
    return {"step": entry["step"], "seconds": spent + entry[_TIME], **scores}


class _Recorder(tune.Callback):
    """Keeps each trial's outcome as it ends."""

    def __init__(
        self, plans: list[Plan], outcomes: list[Outcome], records: list[str], bar: Any
    ) -> None:
        self.plans, self.outcomes, self.records, self.bar = plans, outcomes, records, bar
        self.steps = [0] * len(plans)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()  # Tune pickles its settings, for a resume that is not used

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any
    ) -> None:
        number = trial.config["number"]
        outcome = self.outcomes[number]
        if "model" in result:
            outcome.model, outcome.validations = result["model"], result["validations"]
        elif "error" in result:
            outcome.error = result["error"]
        else:
            self._advance(number, result["step"])
            if "ssim" in result:
                outcome.validations.append({k: result[k] for k in ("step", "seconds", *METRICS)})

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        number = trial.config["number"]
        outcome = self.outcomes[number]
        outcome.status = "failed" if outcome.error else "finished" if outcome.model else "stopped"
        files.write_json(self.records[number], vars(outcome))
        self._advance(number, self.plans[number].job.phase.training.steps)
        self.bar.write(outcome.summary())

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        cause = str(trial.get_error()).strip().rpartition("\n")[2]
        self.outcomes[trial.config["number"]].error = cause
        self.on_trial_complete(iteration, trials, trial)

    def _advance(self, number: int, step: int) -> None:
        self.bar.update(max(0, step - self.steps[number]))
        self.steps[number] = max(step, self.steps[number])
