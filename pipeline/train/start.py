"""A job's networks at step 0, and whether to compile them."""

import math
import shutil
import sysconfig
from pathlib import Path

import torch

from pipeline.config.networks import Blueprint
from pipeline.config.settings import JobName, Settings
from pipeline.errors import UserError
from pipeline.models.base import Generator, Objective, build_generator, build_objective
from pipeline.models.folder import WEIGHTS, read_config, unpack
from pipeline.nn.device import Device
from pipeline.nn.layers import initialise
from pipeline.train.job import Job

# The pixels that a run must train on to win back the time that compiling takes.
_REPAID_AFTER = {"cpu": 2_000 * 256**2, "cuda": 50_000 * 256**2}


def compiles(settings: Settings, model: JobName, device: Device) -> bool:
    """This goes by the whole run, so that a resumed one rounds as an unbroken one does."""
    wanted, headers = settings.compute.compile, Path(sysconfig.get_path("include"), "Python.h")
    has_compiler = shutil.which("g++") is not None and headers.exists()
    if wanted is True and not has_compiler:
        raise UserError(
            f"compute.compile needs g++ on PATH, and {headers}. Install them, or set it to auto."
        )
    if wanted != "auto":
        return wanted
    training = settings.phase(model).training
    pixels = training.steps * training.batch * math.prod(settings.blueprint(model).inputs.size)
    # Compiled parts cannot take Winograd's form, which gains a CPU more in fp32.
    gains = device.bf16 or device.place.type == "cuda"
    return gains and has_compiler and pixels >= _REPAID_AFTER[device.place.type]


def starting_networks(job: Job) -> tuple[Generator, Objective]:
    torch.manual_seed(job.settings.seed)
    blueprint = job.blueprint
    if job.init_from:
        # The folder brings its style encoder's VGG, whichever one the losses use.
        blueprint = blueprint.model_copy(update={"vgg": read_config(job.init_from)[0].vgg})
    generator = build_generator(blueprint, None if job.init_from else job.weights)
    initialise(generator, job.phase.training.initialisation)
    for folder in job.starts:
        _take_weights(generator, folder)
    return generator, build_objective(generator, job.phase, job.settings.backbones.vgg, job.weights)


def check_start(blueprint: Blueprint, folder: str) -> None:
    """Weights mean nothing under other options, even where their shapes fit."""
    theirs = read_config(folder)[0]
    if (theirs.casd is None) != (blueprint.casd is None):
        raise UserError(f"{folder} holds a {theirs.model} model; {blueprint.model} cannot use it.")
    differences = [
        f"\n  {section}.{key} is {value} there and {getattr(getattr(blueprint, section), key)} here"
        for section in ("inputs", "edges", "casd", "pctnet", "isnet")
        if getattr(theirs, section) and getattr(blueprint, section)
        for key, value in getattr(theirs, section)
        if key not in ("size", "fit") and value != getattr(getattr(blueprint, section), key)
    ]
    if differences:
        raise UserError(
            f"{folder} was made with other settings than params.yaml has. For an imported model, "
            f"use a workspace from `posewright init --profile full --preset released`."
            + "".join(differences)
        )


def _take_weights(generator: Generator, folder: str) -> None:
    """Those that both have: SCA-GAN's folder also starts PCT-Net, and PCT-Net's a part of it."""
    check_start(generator.blueprint, folder)
    try:
        generator.load_state_dict(unpack(f"{folder}/{WEIGHTS}"), strict=False)
    except RuntimeError as error:
        size = list(read_config(folder)[0].inputs.size)
        raise UserError(f"The weights in {folder} only fit an inputs.size of {size}.") from error
