"""The `register` stage, and the way back from a registry URI to a model."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline import files
from pipeline.annotation.folder import copy_folder, holds_annotator
from pipeline.config import layout
from pipeline.config.params import read_params
from pipeline.config.settings import Settings, Tracking
from pipeline.errors import UserError
from pipeline.inference.model import Model
from pipeline.integrations.card import model_card
from pipeline.integrations.packing import digest_of, log_model
from pipeline.integrations.store import mlflow, open_store, plain_store_errors
from pipeline.integrations.tracking import TrackedRun
from pipeline.models.folder import WEIGHTS, read_config

CHAMPION = "champion"
_FIX = "Run this in the workspace that registered it, or set MLFLOW_TRACKING_URI."


def register_stage(settings: Settings, places: layout.Places) -> None:
    details, versions = files.read_json(f"{places.input(layout.EVALUATION)}/scores.json"), {}
    with tempfile.TemporaryDirectory(prefix="posewright-") as scratch, plain_store_errors():

        def local(name: str) -> str:
            """MLflow packs only local files."""
            source = places.input(f"{layout.MODELS}/{name}")
            if not files.is_remote(source):
                return source.removeprefix("file://")
            copy_folder(source, f"{scratch}/{name}")
            return f"{scratch}/{name}"

        annotator = local("annotator") if holds_annotator(places.input(layout.ANNOTATOR)) else None
        for name in layout.FINAL_MODELS:
            versions[name] = register(name, local(name), annotator, details, settings)
    files.write_json(places.output(layout.REGISTERED), versions)


def register(
    name: str, folder: str, annotator: str | None, details: Mapping[str, Any], settings: Settings
) -> dict[str, Any]:
    """Log the final scores to the model's run, and add a version unless this model has one."""
    origin = read_config(folder)[1]
    if (scored := details["models"][name]["run"]) != origin["run"]:
        raise UserError(f"The scores are of {scored}, not {origin['run']}. Run evaluate again.")
    run = TrackedRun(settings.tracking, origin["run"], {"data_hash": origin["data_hash"]})
    client, protocol = run.client, details["protocol"]
    card, digest = (
        model_card(folder, annotator, details, settings.data),
        digest_of(folder, annotator),
    )
    with mlflow.start_run(run_id=run.id):
        scores = details["scores"][name]
        values = {f"test/{protocol}/{key}": score["value"] for key, score in scores.items()}
        logged_scores = client.get_run(run.id).data.metrics
        mlflow.log_metrics(dict(values.items() - logged_scores.items()), origin["steps"])
        mlflow.log_dict(dict(details), f"test/{protocol}.json")
        known = client.search_model_versions(f"name = '{name}' and tags.digest = '{digest}'")
        if known:
            entry = client.update_model_version(name, known[0].version, card)
        else:
            tags = {key: str(value) for key, value in origin.items() if value is not None}
            tags |= {"digest": digest, "commit": run.commit}
            if not client.search_registered_models(f"name = '{name}'"):
                client.create_registered_model(name)
            logged = log_model(name, folder, annotator, card)
            entry = client.create_model_version(
                name, logged.model_uri, run.id, tags, description=card, model_id=logged.model_id
            )
    holder = client.get_registered_model(name).aliases.get(CHAMPION)
    # A rerun must not undo a choice made by hand.
    if not (known and holder) and beats(
        entry.tags, holder and client.get_model_version(name, holder).tags
    ):
        client.set_registered_model_alias(name, CHAMPION, holder := entry.version)
    champion = str(holder) == str(entry.version)
    standing = f", also models:/{name}@{CHAMPION}"
    if not champion:
        standing = (
            f". It is not @{CHAMPION}{f' (version {holder} is)' if holder else ''}, which takes a "
            "better validation LPIPS on the same pairs. MLflow's UI can move the alias."
        )
    print(f"models:/{name}/{entry.version}{standing}")
    return {"version": int(entry.version), "champion": champion, "run": origin["run"]}


def beats(challenger: Mapping[str, str], holder: Mapping[str, str] | None) -> bool:
    """By validation LPIPS on the same pairs at the same size. Any other choice is the user's."""
    score, basis = "validation_lpips_vgg", "validation_basis"
    if score not in challenger or holder is None:
        return score in challenger
    comparable = score in holder and holder.get(basis) == challenger[basis]
    return comparable and float(challenger[score]) < float(holder[score])


def load_registered(uri: str, annotator: files.Location | None, precision: str) -> Model:
    """From this workspace's store."""
    store = read_params().tracking if Path("params.yaml").exists() else Tracking()
    if not (store.uri or os.environ.get("MLFLOW_TRACKING_URI") or Path("mlflow.db").exists()):
        raise UserError(f"{uri} cannot be fetched: there is no mlflow.db here. {_FIX}")
    open_store(store)
    scratch = tempfile.mkdtemp(prefix="posewright-")
    # The annotator is read only when a photo first needs it.
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    try:
        root = Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch))
    except mlflow.MlflowException as error:
        cause = error.message.rstrip(".")
        raise UserError(f"{uri} cannot be fetched: {cause}. Check its name. {_FIX}") from error
    found = next(root.glob(f"artifacts/*/{WEIGHTS}"), None)
    if found is None:
        raise UserError(f"{uri} is not a posewright model: it has no {WEIGHTS}.")
    return Model.load(found.parent, annotator, precision)
