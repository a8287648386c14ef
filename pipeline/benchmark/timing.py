"""Rates, peak memory and the device's measured peak."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from pipeline.nn.device import Device

CPU = Device(torch.device("cpu"), bf16=False)
_FEWEST_TIMINGS = 3
# A GPU is waited for only after this long, since training never waits for it.
_LAP_SECONDS = 0.2


@dataclass(frozen=True)
class Measured:
    per_second: float
    unit: str
    device: Device = CPU
    flops: float | None = None  # for each unit
    details: dict[str, Any] = field(default_factory=dict)

    def figures(self) -> dict[str, Any]:
        place = self.device.place
        if place.type == "cuda":
            name, memory = torch.cuda.get_device_name(place), torch.cuda.max_memory_allocated(place)
        else:
            name = f"cpu, {torch.get_num_threads()} threads"
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            memory *= 1 if sys.platform == "darwin" else 1024
        found = {"per_second": self.per_second, "unit": self.unit, "peak_memory_gb": memory / 1e9}
        found |= {"utilisation": None, "device": name, **self.details}
        if self.flops:
            peak = peak_flops(self.device)
            found |= {
                "utilisation": self.per_second * self.flops / peak,
                "gflop": self.flops / 1e9,
                "peak_gflop_per_second": peak / 1e9,
                "precision": "bf16" if self.device.bf16 else "fp32",
            }
        return found


def rate(call: Callable[[], object], seconds: float, device: Device = CPU, warm: int = 1) -> float:
    """Calls a second: the median over laps, after `warm` calls that are not counted."""

    def lap(calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            call()
        if device.place.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    calls = int(_LAP_SECONDS / min(lap(1) for _ in range(warm))) + 1
    laps: list[float] = []
    while len(laps) < _FEWEST_TIMINGS or sum(laps) < seconds:
        laps.append(lap(calls))
    return calls / statistics.median(laps)


def count_flops(call: Callable[[], object]) -> int:
    """Of the convolutions and matrix products that a call really runs."""
    # Given the operands' shapes. torch counts only the form that returns a new tensor.
    in_place = {torch.ops.aten.baddbmm_: lambda _, a, b, **__: 2 * a.numel() * b[2]}
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        call()
    return counter.get_total_flops()


def peak_flops(device: Device) -> float:
    """The better of a large convolution's and a large matrix product's rate."""
    kind: Any = {"device": device.place, "dtype": torch.bfloat16 if device.bf16 else torch.float32}
    count, side = (64, 8192) if device.place.type == "cuda" else (2, 1024)
    matrix = torch.randn(side, side, **kind)
    x = torch.randn(count, 64, 64, 256, **kind).permute(0, 3, 1, 2)
    kernel = torch.randn(256, 3, 3, 256, **kind).permute(0, 3, 1, 2)
    calls = (lambda: matrix @ matrix), (lambda: F.conv2d(x, kernel, padding=1))
    return max(count_flops(call) * rate(call, 0, device, warm=2) for call in calls)
