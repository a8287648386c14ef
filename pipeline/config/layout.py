"""Where each stage's output lies in a workspace. dvc.yaml names the same places."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline import files

PACKAGE = Path(__file__).parent.parent
# What a new workspace is copied from. A wheel carries the checkout's own files.
TEMPLATE = PACKAGE / "workspace" if (PACKAGE / "workspace").is_dir() else PACKAGE.parent

DATA = "data"
TRAINING_WEIGHTS = "weights/training"
SCORING_WEIGHTS = "weights/scoring"
ANNOTATOR_WEIGHTS = "weights/annotator"
MODELS = "models"
ANNOTATOR = "models/annotator"
FINAL_MODELS = ("casd", "scagan")
CURVES = "reports/curves"
METRICS = "reports/metrics.json"
EVALUATION = "reports/evaluation"
REGISTERED = "reports/registered.json"
REPORT = "reports/index.html"
SWEEPS = "reports/sweeps"


@dataclass(frozen=True)
class Places:
    """The roots under which a stage finds earlier stages' outputs, and puts its own."""

    inputs: str = "."
    outputs: str = "."
    written: list[str] = field(default_factory=list)

    def input(self, name: str) -> str:
        return files.absolute(f"{self.inputs}/{name}")

    def output(self, name: str) -> str:
        self.written.append(name)
        return files.absolute(f"{self.outputs}/{name}")
