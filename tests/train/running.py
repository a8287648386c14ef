"""Runs jobs without Ray. It is no test module, so that workers can import it."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.overrides import TorchFunctionMode

from pipeline.data.sampler import share
from pipeline.models.folder import pack
from pipeline.nn.device import Device
from pipeline.train.checkpoint import Checkpoints
from pipeline.train.loop import Listener, train
from pipeline.train.muon import Muon
from pipeline.train.start import starting_networks
from pipeline.train.step import Trainer

CPU = Device(torch.device("cpu"), bf16=False)


class Stop(Listener):
    """Interrupts a run once it has made a step."""

    def __init__(self, step):
        self.step = step

    def stepped(self, step):
        if step == self.step:
            raise KeyboardInterrupt


def run(job, listener=None, device=CPU):
    """Returns the last checkpoint."""
    train(job, device, listener or Listener(), loaders=0)
    return Checkpoints(job.folder).newest()


class Doubled(TorchFunctionMode):
    """Gives fp64 wherever the code asks for fp32."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {k: torch.float64 if v is torch.float32 else v for k, v in (kwargs or {}).items()}
        found = (torch.Tensor.double if function is torch.Tensor.float else function)(
            *args, **kwargs
        )
        return found.double() if getattr(found, "dtype", None) is torch.float32 else found


def gradients(job, batch, micro_batch=None):
    """This worker's after one step's sync, with batch norm frozen, and the bytes that it synced.

    In fp64: fp32 rounds otherwise at another batch size, which now and then flips a ReLU.
    """
    generator, objective = (network.double() for network in starting_networks(job))
    for name, part in generator.named_parameters():
        if name.endswith("_gate"):  # or nothing behind it has a gradient
            torch.nn.init.constant_(part, 0.5)
    for module in generator.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()
    trainer, synced = Trainer(generator, objective, job.phase.training, CPU, 0, micro_batch), []

    def count(_, bucket):
        synced.append(bucket.buffer().nbytes)
        return allreduce_hook(None, bucket)

    for network in trainer.synced.values() if trainer.workers > 1 else ():
        network.register_comm_hook(None, count)
    own = share(batch.pairs, trainer.rank, trainer.workers)
    with Doubled():
        trainer.accumulate(batch.rows(slice(own.start, own.stop)))
    found = {
        role: torch.cat([w.grad.flatten() for w in network.parameters() if w.requires_grad])
        for role, network in trainer.networks.items()
    }
    return found | {"synced": torch.tensor(sum(synced))}


def step_muon_unalike(rank, folder):
    """One of two workers with equal gradients, of which only the second computes in bf16."""
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    torch.manual_seed(0)
    weight = torch.zeros(8, 4, 3, 3)
    weight.grad, muon = torch.randn_like(weight), Muon([weight], torch.tensor(0.1), bf16=rank == 1)
    muon.found_inf = torch.zeros(())
    muon.step()
    (folder / f"{rank}").write_bytes(pack({"weight": weight}))
    dist.destroy_process_group()


def work(rank, folder, jobs, cases):
    """One of two workers. It writes its final weights, and each case's gradients, to `folder`."""
    torch.set_num_threads(1)
    patience = timedelta(seconds=60)  # so that a deadlock fails the test
    dist.init_process_group("gloo", f"file://{folder}/store", patience, world_size=2, rank=rank)
    for job in jobs:
        generator = train(job, CPU, Listener(), loaders=0).generator
        (folder / f"{job.model}-{rank}").write_bytes(pack(generator.state_dict()))
    for number, case in enumerate(cases):
        (folder / f"case{number}-{rank}").write_bytes(pack(gradients(*case)))
    dist.destroy_process_group()
