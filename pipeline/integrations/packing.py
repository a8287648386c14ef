"""Packs a model, its annotator, its card and posewright's code as an MLflow model."""

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

from pipeline import files
from pipeline.annotation.folder import read_config
from pipeline.config import layout
from pipeline.integrations.store import mlflow

CARD = "MODEL_CARD.md"
_SERVED = Path(__file__).with_name("served.py")
# What inference imports. posewright's own code is packed into the model.
_REQUIREMENTS = (
    *("mlflow", "torch", "numpy", "scipy", "pillow", "pillow-heif", "platformdirs"),
    *("pyarrow", "pydantic", "safetensors", "tqdm"),
)
_PRETRAINED_REQUIREMENTS = ("transformers", "torchvision")


def digest_of(folder: str, annotator: str | None) -> str:
    """Of all that decides a served picture."""
    parts = [f"{own}/{part}" for own in (folder, annotator) if own for part in files.tree(own)]
    used = "inference", "annotation", "data", "models", "nn"
    code = [file for own in used for file in (layout.PACKAGE / own).rglob("*.py")]
    code += [layout.PACKAGE / own for own in ("batch.py", "body.py", "config/networks.py")]
    return files.fingerprint([files.sha256(str(part)) for part in (*parts, *sorted(code), _SERVED)])


def log_model(
    name: str, folder: str, annotator: str | None, card: str
) -> mlflow.models.model.ModelInfo:
    # An example would put a photo from the user's data into every registered model.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    pretrained = annotator and read_config(annotator)["backend"] == "transformers"
    libraries = _REQUIREMENTS + (_PRETRAINED_REQUIREMENTS if pretrained else ())
    with tempfile.TemporaryDirectory(prefix="posewright-") as scratch:
        files.write_bytes(card_file := f"{scratch}/{CARD}", card.encode())
        # They keep their folders' names, so the annotator is again beside the model.
        artifacts = {"model": folder, "annotator": annotator, "card": card_file}
        return mlflow.pyfunc.log_model(
            name=name,
            python_model=str(_SERVED),
            artifacts={key: path for key, path in artifacts.items() if path},
            code_paths=[str(layout.PACKAGE)],
            signature=_signature(),
            pip_requirements=[f"{lib}=={version(lib).partition('+')[0]}" for lib in libraries],
        )


def _signature() -> mlflow.models.ModelSignature:
    types = mlflow.types
    return mlflow.models.ModelSignature(
        # Given the inputs' names, MLflow would drop a misspelt field, and the picture be wrong.
        None,
        types.Schema(
            [
                types.ColSpec("binary", "image"),
                *(types.ColSpec("binary", key, required=False) for key in ("parsing", "edges")),
                types.ColSpec("string", "notes"),
            ]
        ),
        types.ParamSchema([types.ParamSpec("seed", "long", 0)]),
    )
