"""The device and the precision that a job runs in."""

from dataclasses import dataclass

import torch
from torch import nn

from pipeline.errors import UserError


@dataclass(frozen=True)
class Device:
    place: torch.device
    bf16: bool

    def autocast(self) -> torch.autocast:
        # A cached copy of a weight that is used several times would sum its gradients in bf16.
        return torch.autocast(self.place.type, torch.bfloat16, self.bf16, cache_enabled=False)

    def hold[Module: nn.Module](self, module: Module) -> Module:
        """Move a module here. Its weights stay fp32."""
        return module.to(self.place, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def freeze[Module: nn.Module](self, module: Module) -> Module:
        """Move a module here that will be neither trained nor saved.

        Its convolutions' weights take this precision, or autocast would convert them at every use.
        """
        for layer in module.modules() if self.bf16 else ():
            if isinstance(layer, nn.Conv2d):
                layer.bfloat16()
        return self.hold(module)

    def __str__(self) -> str:
        return f"{self.place.type}, {'bf16' if self.bf16 else 'fp32'}"


def choose_device(device: str = "auto", precision: str = "auto") -> Device:
    """CUDA when present, and bf16 where the hardware does it natively."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("compute.device is cuda, but torch sees no CUDA device. Set it to auto.")
    if device != "cpu" and torch.cuda.is_available():
        place = torch.device("cuda", torch.cuda.current_device())
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        # cuDNN's default for fp32 is TF32, which moves a picture by several 8-bit levels.
        torch.backends.cudnn.allow_tf32 = precision != "fp32"
    else:
        place = torch.device("cpu")
        # oneDNN also claims bf16 on processors where it is emulated, and slower than fp32.
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return Device(place, bf16=native if precision == "auto" else precision == "bf16")
