"""Pretrained backbone weights, fetched by name and pinned hash or taken from a local file."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pipeline import cache, files
from pipeline.errors import UserError
from pipeline.nn.backbones import Backbone
from pipeline.nn.old_format import read_old_state


@dataclass(frozen=True)
class Published:
    """Where a backbone is published, and the start of its file's SHA-256."""

    url: str
    sha256: str
    # Only tensors with this prefix are kept: VGG's classifier is nine tenths of its file.
    prefix: str = ""


_HUB = "https://huggingface.co/"
PUBLISHED = {
    "vgg16": Published(
        f"{_HUB}timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        "features.",
    ),
    "inception_v3": Published(
        f"{_HUB}timm/inception_v3.tv_in1k/resolve/393d84cc85c467d8fbc0dc81a65c04e87a32572c/model.safetensors",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "dinov2": Published(
        f"{_HUB}facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "vgg19": Published(
        "https://download.pytorch.org/models/vgg19-dcbb9e9d.pth", "dcbb9e9d", "features."
    ),
    "alexnet": Published(
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth", "7be5be79", "features."
    ),
    "inception_fid": Published(
        "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
        "6726825d",
    ),
}
_LAST_LAYERS = {"vgg16": "relu5_3", "vgg19": "relu5_4", "alexnet": "relu5"}


@dataclass(frozen=True)
class WeightFolder:
    """The backbones that `store_weights` wrote: a `WeightSource`."""

    location: str

    def __call__(self, name: str) -> dict[str, Tensor]:
        file = f"{self.location}/{name}.safetensors"
        if not files.is_remote(file):
            return safetensors.torch.load(files.read_bytes(file))
        digest = files.read_json(f"{self.location}/sha256.json")[name]
        content = cache.read(file, digest)
        if hashlib.sha256(content).hexdigest() != digest:
            cache.forget(digest)
            content = cache.read(file, digest)
        return safetensors.torch.load(content)

    def origin(self, name: str) -> str:
        """The file that a backbone came from and its hash, to be quoted beside a score."""
        return files.read_json(f"{self.location}/origins.json")[name]


def store_weights(
    names: Iterable[str], folder: files.Location, local: Mapping[Any, str]
) -> WeightFolder:
    """Put the named backbones in a folder, each from its file in `local` or else as published."""
    origins, stored = {}, {}
    for name in sorted(set(names)):
        published = PUBLISHED[name]
        file = Path(local[name]).expanduser() if name in local else _download(name, published.url)
        digest = files.sha256(file)
        is_published = digest.startswith(published.sha256)
        if name not in local and not is_published:
            raise UserError(f"{file} is damaged: its hash is not the pinned one. Delete it.")
        tensors = {
            key: tensor.contiguous()
            for key, tensor in read_tensors(file).items()
            if key.startswith(published.prefix)
        }
        if not tensors:
            raise UserError(f"{file} does not hold {name}: no tensor is named {published.prefix}*.")
        if name in _LAST_LAYERS:
            _check_shapes(name, tensors, file)
        content = safetensors.torch.save(tensors)
        files.write_bytes(f"{folder}/{name}.safetensors", content)
        stored[name] = hashlib.sha256(content).hexdigest()
        origins[name] = f"{published.url if is_published else file.name} sha256:{digest[:16]}"
    files.write_json(f"{folder}/sha256.json", stored)
    files.write_json(f"{folder}/origins.json", origins)
    return WeightFolder(files.absolute(folder))


def read_tensors(file: Path) -> dict[str, Tensor]:
    """A safetensors file or a torch state dict. No code in the file is run."""
    try:
        with file.open("rb") as stream:
            zipped = stream.read(4) == b"PK\x03\x04"  # how torch tells its two formats apart
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        if not zipped:
            return read_old_state(file)
        state = torch.load(file, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise UserError(f"{file} does not exist.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise UserError(f"{file} cannot be read: {error}") from error
    except Exception as error:  # on foreign bytes, torch's reader raises errors of many kinds
        raise UserError(
            f"{file} is not a file of plain weights: it is damaged, of another kind, or holds "
            "Python objects, which are never loaded."
        ) from error
    if not isinstance(state, Mapping) or not all(map(torch.is_tensor, state.values())):
        raise UserError(f"{file} is not a state dict: it holds more than named tensors.")
    return dict(state)


def _check_shapes(name: str, tensors: Mapping[str, Tensor], file: Path) -> None:
    with torch.device("meta"):
        wanted = Backbone(name, [_LAST_LAYERS[name]], None).state_dict()
    for key, tensor in wanted.items():
        if key not in tensors or tensors[key].shape != tensor.shape:
            raise UserError(
                f"{file} does not hold {name}: it has no {key} of the shape {list(tensor.shape)}. "
                "Give a file with torchvision's tensor names."
            )


def _download(name: str, url: str) -> Path:
    """The file in the user's Hugging Face or torch cache. A cached file needs no network."""
    try:
        if url.startswith(_HUB):
            from huggingface_hub import hf_hub_download

            owner, repository, _, revision, file_name = url.removeprefix(_HUB).split("/")
            return Path(hf_hub_download(f"{owner}/{repository}", file_name, revision=revision))
        file = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(file))
        return file
    except OSError as error:
        raise UserError(
            f"The {name} weights are needed and could not be downloaded ({error}). "
            f"Fetch {url} elsewhere and give its path: backbones.files.{name} in params.yaml, "
            f"or --weights {name}=FILE for `posewright score`."
        ) from error
