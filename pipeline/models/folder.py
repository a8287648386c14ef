"""A model folder: `model.safetensors` and `config.json`, all that inference needs."""

from collections.abc import Mapping
from typing import Any

import safetensors.torch
from pydantic import ValidationError
from torch import Tensor

from pipeline import files
from pipeline.config.networks import Blueprint
from pipeline.errors import UserError
from pipeline.models.base import Generator, build_generator

FORMAT_VERSION = 1
WEIGHTS, CONFIG = "model.safetensors", "config.json"


def save_model(
    folder: files.Location,
    blueprint: Blueprint,
    tensors: Mapping[str, Tensor],
    origin: Mapping[str, Any],
) -> None:
    """`origin` records where the weights came from: a run, or an imported file."""
    files.write_bytes(f"{folder}/{WEIGHTS}", pack(tensors))
    files.write_json(
        f"{folder}/{CONFIG}",
        {
            "format_version": FORMAT_VERSION,
            "blueprint": blueprint.model_dump(mode="json", exclude_none=True),
            "origin": origin,
        },
    )


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save(
        {key: t.detach().cpu().contiguous() for key, t in tensors.items()}
    )


def unpack(location: files.Location) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(files.read_bytes(location))
    except safetensors.SafetensorError as error:
        raise UserError(f"{location} is damaged: {error}") from error


def read_config(folder: files.Location) -> tuple[Blueprint, dict[str, Any]]:
    """A model folder's blueprint and origin."""
    location = f"{folder}/{CONFIG}"
    config = files.read_json(location) if files.is_file(location) else None
    if not isinstance(config, dict) or not {"format_version", "blueprint"} <= set(config):
        raise UserError(
            f"{folder} is not a model folder: it has no {CONFIG} with a blueprint. "
            "`dvc repro` writes models/casd and models/scagan."
        )
    files.check_format(location, config["format_version"], FORMAT_VERSION)
    try:
        return Blueprint.model_validate(config.get("blueprint")), config.get("origin", {})
    except ValidationError as error:
        raise UserError(f"{location} does not describe a model: {error}") from None


def load_model(folder: files.Location) -> Generator:
    """The folder's generator, on the CPU and in evaluation mode."""
    generator = build_generator(read_config(folder)[0])
    try:
        generator.load_state_dict(unpack(f"{folder}/{WEIGHTS}"))
    except RuntimeError as error:
        raise UserError(f"{folder}/{WEIGHTS} does not fit the {CONFIG} beside it.") from error
    return generator.requires_grad_(False).eval()
