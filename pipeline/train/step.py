"""The one training step: precision, accumulation, optimisers and gradient sync."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import get_total_norm, parameters_to_vector

from pipeline.batch import Batch
from pipeline.config.training import Training
from pipeline.losses.adversarial import discriminator_loss, generator_loss
from pipeline.models.base import Generator, Objective
from pipeline.nn.device import Device
from pipeline.nn.fusion import fusing
from pipeline.train.muon import Muon, suits_muon
from pipeline.train.replay import Replayed
from pipeline.train.schedule import Terms, learning_rate, rate_share, terms_at


def rank_and_workers() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


class Trainer:
    """Updates a generator, then its discriminators on the same generated images."""

    def __init__(
        self,
        generator: Generator,
        objective: Objective,
        training: Training,
        device: Device,
        seed: int = 0,
        micro_batch: int | None = None,
        compiled: bool = False,
    ) -> None:
        torch.backends.cudnn.benchmark = True  # every step has the same shapes
        self.generator, self.objective = device.hold(generator), device.hold(objective)
        device.freeze(objective.image_losses)
        self.training, self.device, self.seed = training, device, seed
        self.micro_batch = micro_batch or training.batch
        self.rank, self.workers = rank_and_workers()
        self.networks = {"generator": generator, "discriminators": objective.discriminators}
        self.plain = {"generator": generator, **objective.discriminators}
        self.synced = {name: self._synced(network) for name, network in self.plain.items()}
        self.compiling = fusing if compiled else nullcontext
        self.replays = compiled and device.place.type == "cuda" and self.workers == 1
        self.rate, self.muon_rate = (torch.zeros((), device=device.place) for _ in range(2))
        self.optimisers = self._optimisers()
        self.weights = [
            w for network in self.networks.values() for w in trainable(network).values()
        ]
        # 1 if the last step was skipped, else 0.
        self.skipped = torch.zeros((), device=device.place)
        self.terms = Terms()
        self.update = self._updater()

    def step(self, step: int, batch: Batch) -> dict[str, Tensor]:
        """Train on this worker's part of a global batch. Nothing here waits for the device.

        Returns weighted loss terms whose mean over the workers is the global batch's. A step whose
        gradients are not finite changes nothing. They are synced, so all workers skip it alike.
        """
        # Dropout follows from the step, so a checkpoint needs no generator state.
        torch.manual_seed(np.random.SeedSequence([self.seed, step, self.rank]).generate_state(1)[0])
        self.rate.fill_(learning_rate(self.training, step))
        self.muon_rate.fill_(self.training.muon_rate * rate_share(self.training, step))
        if (terms := terms_at(self.training, step)) != self.terms:
            self.terms, self.update = terms, self._updater()
        return self.update(batch.to(self.device.place))

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        training, groups = self.training, list(map(trainable, self.networks.values()))
        names = [name for name, w in groups[0].items() if training.muon_rate and suits_muon(w)]
        kernels = [groups[0].pop(name) for name in names]
        adams = [
            torch.optim.Adam(
                group.values(), self.rate, training.betas, capturable=self.replays, fused=True
            )
            for group in groups
        ]
        return [*adams, Muon(kernels, self.muon_rate, self.device.bf16)] if kernels else [*adams]

    def _updater(self) -> Callable[[Batch], dict[str, Tensor]]:
        """A recorded graph holds the terms that it was recorded with."""
        return Replayed(self._update) if self.replays else self._update

    def _update(self, batch: Batch) -> dict[str, Tensor]:
        statistics = _moving_statistics(self.generator)
        before = parameters_to_vector(statistics) if statistics else None
        losses = self.accumulate(batch)
        finite = get_total_norm([w.grad for w in self.weights if w.grad is not None]).isfinite()
        self.skipped.copy_(~finite)
        if before is not None:
            kept = parameters_to_vector(statistics).where(finite, before)
            torch._foreach_copy_(statistics, kept.split(list(map(len, statistics))))
        for optimiser in self.optimisers:
            # Fused Adam reads this on the device, as it does for torch's GradScaler.
            optimiser.found_inf = self.skipped  # type: ignore[attr-defined]
            optimiser.step()
            optimiser.zero_grad()
        return losses

    def accumulate(self, batch: Batch) -> dict[str, Tensor]:
        """Both phases' gradients. Neither phase reads the other's update, so both can wait."""
        losses: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.device.place))
        for start in range(0, batch.pairs, self.micro_batch):
            part = batch.rows(slice(start, start + self.micro_batch))
            # DDP takes the mean over workers, so uneven shares are weighted by their count.
            share = part.pairs * self.workers / self.training.batch
            # Only the last part syncs. Under DDP's `no_sync` the others would still rebuild its
            # buckets, which deadlocks with a worker that has a single part.
            last = start + self.micro_batch >= batch.pairs
            with self.compiling():
                for name, term in self._phases(self.synced if last else self.plain, part, share):
                    losses[name] += term * share
        return dict(losses)

    def _phases(
        self, networks: Mapping[str, nn.Module], batch: Batch, share: float
    ) -> Iterator[tuple[str, Tensor]]:
        """Takes the gradients, and gives each part of each weighted term.

        Each loss is taken back as far as the generator's outputs before the next is computed, so
        that only one loss network's activations are held at a time.
        """
        weights, judges = self.objective.settings, self.objective.discriminators
        source, target = (self.generator.picture(people) for people in (batch.source, batch.target))

        def descend(terms: dict[str, Tensor]) -> dict[str, Tensor]:
            with torch.autocast(self.device.place.type, enabled=False):
                (_total(terms) * share).backward()
            return {name: term.detach() for name, term in terms.items()}

        judges.requires_grad_(False)
        with self.device.autocast():
            generated = networks["generator"](batch)
            outputs = generated.image, *generated.attention_logits
            image, *logits = cut = [output.detach().requires_grad_() for output in outputs]
            seen = generated._replace(image=image, attention_logits=tuple(logits))
            conditions = {"style": source, "pose": generated.pose}
            adversarial = (
                {"adversarial": generator_loss(judge(image, conditions[name])) / len(judges)}
                for name, judge in judges.items()
                if self.terms.adversarial
            )
            for terms in chain(self.objective(batch, seen, target, self.terms.vgg), adversarial):
                terms = descend({name: getattr(weights, name) * t for name, t in terms.items()})
                yield from terms.items()
                yield "generator", _total(terms)
        reached = [number for number, output in enumerate(cut) if output.grad is not None]
        torch.autograd.backward([outputs[n] for n in reached], [cut[n].grad for n in reached])

        judges.requires_grad_(True)
        if not self.terms.adversarial:
            return
        with self.device.autocast():
            both = torch.cat([target, image.detach()])
            for name in judges:
                loss = discriminator_loss(networks[name](both, conditions[name]))
                yield from descend({f"{name}_discriminator": weights.adversarial * loss}).items()

    def _synced(self, network: nn.Module) -> nn.Module:
        if self.workers == 1:
            return network
        # Batch norm's stored statistics play no part in training, so they wait for a checkpoint.
        return DistributedDataParallel(
            network, forward_sync_buffers=False, gradient_as_bucket_view=True
        )


def trainable(network: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in network.named_parameters() if weight.requires_grad}


def _moving_statistics(network: nn.Module) -> list[Tensor]:
    norms = (m for m in network.modules() if isinstance(m, nn.BatchNorm2d) and m.training)
    return [part for norm in norms for part in norm.buffers() if part.is_floating_point()]


def _total(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(terms.values())).sum()
