"""A model by its name. Torch and MLflow are imported only when it needs them."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.inference.model import Model


def load(model: str | Path, annotator: str | Path | None = None, precision: str = "auto") -> Model:
    """A model folder, or an MLflow URI such as `models:/casd@champion`.

    `annotator` is the folder of what finds joints and parsing in bare photos. By default it is the
    one beside the model, or packed with it. `precision` is auto, bf16 or fp32.
    """
    if str(model).startswith(("models:/", "runs:/")):
        from pipeline.integrations.registry import load_registered

        return load_registered(str(model), annotator, precision)

    from pipeline.inference.model import Model

    return Model.load(model, annotator, precision)
