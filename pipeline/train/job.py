"""A training job: which model, on what, and the name that identifies its mathematics."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline import files
from pipeline.config import layout
from pipeline.config.networks import Blueprint
from pipeline.config.settings import JobName, Phase, Settings
from pipeline.data.loader import layers_of
from pipeline.data.shards import data_hash
from pipeline.errors import UserError
from pipeline.models.folder import WEIGHTS
from pipeline.nn.weights import WeightFolder

# The code that decides what a step computes. What made the stored data counts through their hash.
_SHARED_CODE = (
    *("batch.py", "body.py", "losses/*.py", "models/base.py"),
    *("nn/backbones.py", "nn/discriminator.py", "nn/layers.py", "nn/pose_maps.py"),
    *("nn/convolution.py", "nn/winograd.py", "nn/bones.py", "nn/source_attention.py"),
    *("data/geometry.py", "data/images.py", "data/loader.py", "data/parsing.py"),
    *("data/people.py", "data/sampler.py", "train/muon.py", "train/schedule.py"),
    *("train/start.py", "train/step.py"),
)
_OWN_CODE = {
    "casd": ("models/casd/*.py",),
    "pctnet": ("data/edges.py", "models/pctnet/*.py"),
    "isnet": ("data/edges.py", "models/pctnet/*.py", "models/isnet/*.py"),
}
_AUTHORS_PAIRS = {"casd": 8, "pctnet": 5, "isnet": 3}


def code_files(model: JobName) -> list[Path]:
    patterns = _SHARED_CODE + _OWN_CODE[model]
    return sorted(file for pattern in patterns for file in layout.PACKAGE.glob(pattern))


@dataclass(frozen=True)
class Job:
    """Every location is absolute, since workers have a working directory of their own."""

    model: JobName
    settings: Settings
    data: str
    weights: WeightFolder
    runs: str
    # Model folders whose tensors replace the random start, later ones over earlier ones.
    init_from: str | None = None
    pctnet: str | None = None

    @classmethod
    def in_workspace(cls, model: JobName, settings: Settings, places: layout.Places) -> Job:
        init_from = settings.phase(model).training.init_from
        takes_pctnet = model == "isnet" and settings.blueprint(model).has_pctnet
        return cls(
            model,
            settings,
            places.input(layout.DATA),
            WeightFolder(places.input(layout.TRAINING_WEIGHTS)),
            settings.compute.runs_location,
            files.absolute(init_from) if init_from else None,
            places.input(f"{layout.MODELS}/pctnet") if takes_pctnet else None,
        )

    @property
    def phase(self) -> Phase:
        return self.settings.phase(self.model)

    @property
    def blueprint(self) -> Blueprint:
        return self.settings.blueprint(self.model)

    @property
    def folder(self) -> str:
        """Of this run's checkpoints."""
        return f"{self.runs}/{self.name}"

    @property
    def lease(self) -> str:
        return f"{self.folder}/lease.json"

    @property
    def starts(self) -> list[str]:
        return [folder for folder in (self.init_from, self.pctnet) if folder]

    @property
    def most_workers(self) -> int:
        """Batch statistics span one worker's pairs, so each gets as many as the authors' did."""
        network, losses = getattr(self.settings, self.model).network, self.phase.losses
        options = {*network.model_dump().values(), losses.contextual and losses.contextual_centre}
        pairs = _AUTHORS_PAIRS[self.model] if self.model == "pctnet" or "batch" in options else 1
        return max(1, self.phase.training.batch // pairs)

    def mathematical_phase(self) -> dict[str, Any]:
        """The phase's values, less the blueprint's and less any path."""
        left_out: Any = {"inputs": True, "network": True, "training": {"init_from"}}
        return self.phase.model_dump(mode="json", exclude=left_out)

    @cached_property
    def data_hash(self) -> str:
        return data_hash(self.data, layers_of(self.blueprint), "train")

    def check_data(self) -> None:
        """A job that outlives its data must not carry on with other data under the same name."""
        if replace(self).data_hash != self.data_hash:
            raise UserError(
                f"{self.data} has changed since {self.name} started. Its checkpoints are kept: "
                "with the earlier data back, it resumes."
            )

    @cached_property
    def name(self) -> str:
        """The same for a run that resumes; new for one whose parameters, data or code differ."""
        mathematics = {
            "seed": self.settings.seed,
            "blueprint": self.blueprint.model_dump(),
            "phase": self.mathematical_phase(),
            "backbones": [
                self.weights.origin(name) for name in ("vgg16", self.settings.backbones.vgg)
            ],
            "starts": [files.sha256(f"{folder}/{WEIGHTS}") for folder in self.starts],
            "data": self.data_hash,
            "code": [files.sha256(file) for file in code_files(self.model)],
        }
        return f"{self.model}-{files.fingerprint(mathematics)[:12]}"
