"""A registered model's card: its data, scores and limits."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from jinja2 import StrictUndefined, Template

from pipeline.annotation import folder as annotators
from pipeline.config.data import Data
from pipeline.config.networks import TITLES
from pipeline.evaluation.report.labels import METRICS
from pipeline.models.folder import read_config

_OF_REALISM = ("fid", "kid", "inception_score")


def model_card(folder: str, annotator: str | None, details: Mapping[str, Any], data: Data) -> str:
    """Markdown. `details` is what `evaluate` wrote."""
    blueprint, origin = read_config(folder)
    scores = details["scores"]
    text = Path(__file__).with_name("card.md").read_text("utf-8")
    return Template(text, undefined=StrictUndefined, trim_blocks=True).render(
        title=TITLES[blueprint.model],
        blueprint=blueprint,
        origin=origin,
        details=details,
        # A path may name its owner, and a URI may hold a key.
        data=None if data.is_generated else PurePath(data.path.partition("?")[0]).name,
        scores={METRICS[key]: key for key in scores[blueprint.model] if key in METRICS},
        own=scores[blueprint.model],
        # The sources are real photos, so their realism is nothing to compare with.
        baseline={k: v for k, v in scores.get("copy_source", {}).items() if k not in _OF_REALISM},
        annotator=annotator and annotators.read_config(annotator),
    )
