"""What a sweep keeps of a trial."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class Outcome:
    """How one trial ended."""

    label: str
    seed: int
    status: Literal["finished", "stopped", "failed"] = "failed"
    error: str | None = None
    model: str | None = None
    # Each has its step, the seconds of training until then, and scores.
    validations: list[dict[str, float]] = field(default_factory=list)
    # Each is a `Score`'s fields.
    test: dict[str, dict[str, Any]] = field(default_factory=dict)

    def scores(self, split: str) -> dict[str, float]:
        if split == "test":
            return {name: score["value"] for name, score in self.test.items()}
        return self.validations[-1] if self.validations and self.status != "failed" else {}

    def summary(self) -> str:
        scores = self.scores("validation")
        shown = scores and f" at step {scores['step']}, validation LPIPS {scores['lpips_vgg']:.4f}"
        cause = f": {self.error}" if self.error else ""
        return f"{self.label}, seed {self.seed}: {self.status}{shown or ''}{cause}"
