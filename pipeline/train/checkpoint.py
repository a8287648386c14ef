"""Checkpoints: the networks, the optimisers and the run's history, with no pickle.

Each is one safetensors file, named for its step and its own hash. So it is whole or absent after a
crash, and damage shows.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from pipeline import files
from pipeline.background import in_background
from pipeline.config.networks import Blueprint
from pipeline.errors import UserError
from pipeline.models.folder import pack
from pipeline.train.muon import Muon
from pipeline.train.step import Trainer, trainable

FORMAT_VERSION = 1
KEPT = 3
_NAME = re.compile(r"step-(\d+)-([0-9a-f]{16})\.safetensors")
_PROGRESS = "progress.json"
_STATE: dict[type, tuple[str, ...]] = {Adam: ("step", "exp_avg", "exp_avg_sq"), Muon: ("momentum",)}


@dataclass
class Progress:
    """How far a run has come. Each history entry holds `step` and some named numbers."""

    run: str
    blueprint: dict[str, Any]
    step: int = 0
    # That the steps took, without validation.
    seconds: float = 0
    history: list[dict[str, float]] = field(default_factory=list)
    # The setting at the last validation. It may differ when the run is exported.
    validation_pairs: int = 0


@dataclass(frozen=True)
class Checkpoint:
    location: str
    progress: Progress
    tensors: dict[str, Tensor]

    def under(self, role: str) -> dict[str, Tensor]:
        """The state of the `generator` or the `discriminators`."""
        own = {key: tensor for key, tensor in self.tensors.items() if key.startswith(f"{role}.")}
        return {key.removeprefix(f"{role}."): tensor for key, tensor in own.items()}

    def restore(self, trainer: Trainer) -> None:
        refusal = f"{self.location} cannot be continued"
        if Blueprint.model_validate(self.progress.blueprint) != trainer.generator.blueprint:
            raise UserError(f"{refusal}: its network or inputs have other settings.")
        for role, network in trainer.networks.items():
            try:
                network.load_state_dict(self.under(role))
            except RuntimeError as error:
                raise UserError(f"{refusal}: other {role} settings.") from error
        for name, weight, optimiser in _optimised(trainer):
            for part in _STATE[type(optimiser)]:
                # A weight that has had no gradient yet, or had the other optimiser, has no state.
                if (stored := self.tensors.get(_key(optimiser, part, name))) is not None:
                    # Fused Adam walks a weight and its moments in memory order: layouts must match.
                    blank = torch.empty_like(weight) if stored.ndim else weight.new_empty(())
                    optimiser.state[weight][part] = blank.copy_(stored)


class Checkpoints:
    """One run's, in its folder."""

    def __init__(self, folder: files.Location) -> None:
        self.folder = files.absolute(folder)
        self._writing: Future[None] | None = None

    def steps(self) -> dict[str, int]:
        """By file name, newest first."""
        matches = filter(None, map(_NAME.fullmatch, files.file_names(self.folder)))
        return dict(sorted(((m[0], int(m[1])) for m in matches), key=lambda item: -item[1]))

    def newest(self, tell: Callable[[str], None] = print) -> Checkpoint | None:
        """The newest that is not damaged."""
        names = self.steps()
        for name, step in names.items():
            location = f"{self.folder}/{name}"
            content = files.read_bytes(location)
            if _name(step, content) == name:
                tensors = safetensors.torch.load(content)
                summary = json.loads(tensors.pop(_PROGRESS).numpy().tobytes())
                files.check_format(location, summary.pop("format_version", None), FORMAT_VERSION)
                return Checkpoint(location, Progress(**summary), tensors)
            tell(f"{location} is damaged, and is passed over.")
        if names:
            raise UserError(
                f"Every checkpoint in {self.folder} is damaged. Delete it to start anew."
            )
        return None

    def save(self, trainer: Trainer, progress: Progress) -> None:
        """Copies the state, and writes it while training goes on."""
        self.wait()
        summary = json.dumps({"format_version": FORMAT_VERSION, **asdict(progress)}).encode()
        tensors = {_PROGRESS: torch.frombuffer(bytearray(summary), dtype=torch.uint8)}
        for role, network in trainer.networks.items():
            tensors |= {f"{role}.{key}": tensor for key, tensor in network.state_dict().items()}
        for name, weight, optimiser in _optimised(trainer):
            state = optimiser.state.get(weight, {})
            tensors |= {_key(optimiser, part, name): state[part] for part in state}
        self._writing = in_background(self._write, progress.step, pack(tensors))

    def check(self) -> None:
        """Raises what a finished write raised."""
        if self._writing and self._writing.done():
            self.wait()

    def wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, step: int, content: bytes) -> None:
        own = _name(step, content)
        try:
            files.write_bytes(f"{self.folder}/{own}", content)
        except UserError as error:
            raise UserError(
                f"{error}\nEarlier checkpoints are kept. Once there is room and access, the same "
                "command resumes."
            ) from error
        steps = self.steps()
        earlier = [name for name in steps if steps[name] < step]
        kept = {own, *earlier[: KEPT - 1], *(name for name in steps if steps[name] > step)}
        # This also removes what a killed write has left.
        for name in set(files.file_names(self.folder)) - kept:
            if name.startswith("step-"):
                files.delete(f"{self.folder}/{name}")


def _optimised(trainer: Trainer) -> Iterator[tuple[str, Tensor, Optimizer]]:
    owners = {w: own for own in trainer.optimisers for w in own.param_groups[0]["params"]}
    for role, network in trainer.networks.items():
        for name, weight in trainable(network).items():
            yield f"{role}.{name}", weight, owners[weight]


def _key(optimiser: Optimizer, part: str, weight: str) -> str:
    return f"{type(optimiser).__name__.lower()}.{part}.{weight}"


def _name(step: int, content: bytes) -> str:
    return f"step-{step:07d}-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
