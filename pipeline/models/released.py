"""Turns the authors' checkpoints into model folders. Their tensor names appear only here."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from pipeline import files
from pipeline.config.networks import TITLES
from pipeline.config.params import make_settings
from pipeline.config.settings import JobName
from pipeline.errors import UserError
from pipeline.models.base import Generator, build_generator
from pipeline.models.folder import save_model
from pipeline.nn.weights import read_tensors

# One of our modules, and the authors' modules whose tensors, joined end to end, are its own.
Match = tuple[str, ...]
_PCTNET_INSIDE_ISNET = "edge_generator.model_edge."


def import_checkpoint(file: Path, folder: files.Location) -> str:
    """Write the model folder, and return the name of the model that the file holds."""
    theirs = {key.removeprefix("module."): tensor for key, tensor in read_tensors(file).items()}
    job = _recognise(theirs, file)
    blueprint = make_settings({"preset": "released"}).blueprint(job)
    generator = build_generator(blueprint)
    shapes = {key: tensor.shape for key, tensor in generator.state_dict().items()}
    ours, problems = {}, []
    for key, sources in released_names(generator).items():
        shape = shapes[key]
        if key.endswith("num_batches_tracked"):  # unused, and absent from older files
            ours[key] = torch.tensor(0)
        elif absent := [source for source in sources if source not in theirs]:
            problems += [f"it lacks {source}" for source in absent]
        elif (tensor := _convert(key, [theirs[source] for source in sources], shape)) is None:
            problems.append(f"{sources[0]} has the shape {list(theirs[sources[0]].shape)}")
        else:
            ours[key] = tensor
    if problems:
        more = f", and {len(problems) - 4} more like these" if len(problems) > 4 else ""
        raise UserError(
            f"{file} is not the released {TITLES[job]}: {'; '.join(problems[:4])}{more}."
        )
    save_model(folder, blueprint, ours, {"imported": file.name, "sha256": files.sha256(file)})
    return TITLES[job]


def _recognise(theirs: dict[str, Tensor], file: Path) -> JobName:
    marks: dict[JobName, str] = {"casd": "enc_content.", "isnet": "head_0.", "pctnet": "prepro."}
    for job, mark in marks.items():
        if any(key.startswith(mark) for key in theirs):
            return job
    lacking = ", ".join(f"{TITLES[job]}'s {mark}*" for job, mark in marks.items())
    raise UserError(
        f"{file} holds another model: it lacks {lacking}. Its tensors begin with "
        f"{', '.join(list(theirs)[:3])}. Give a generator's file, such as latest_net_netG.pth."
    )


def _convert(key: str, parts: list[Tensor], shape: torch.Size) -> Tensor | None:
    """Their tensors as ours, or None where they do not fit."""
    if len({part.shape for part in parts}) > 1 or not parts[0].ndim:
        return None
    tensor = torch.cat(parts).float()
    if key.startswith("style_mlp.7.") and len(tensor) == 2 * shape[0]:
        tensor = tensor[: shape[0]]  # only the first half of their MLP's output is used
    # They keep linear layers as 1×1 convolutions, and SW-LIN's vectors with extra axes.
    fits = tensor.squeeze().shape == torch.empty(shape, device="meta").squeeze().shape
    return tensor.reshape(shape) if fits else None


def released_names(generator: Generator) -> dict[str, list[str]]:
    """For each of our tensors, the authors' tensors that make it up."""
    modules: Callable[[], Iterator[Match]] = {
        "casd": _casd,
        "pctnet": lambda: _pctnet(""),
        "scagan": _isnet,
    }[generator.blueprint.model]
    matches = {ours: theirs for ours, *theirs in modules()}
    names = {}
    for key in generator.state_dict():
        module, _, leaf = key.rpartition(".")
        names[key] = matches.get(key) or [f"{theirs}.{leaf}" for theirs in matches[module]]
    return names


def _casd() -> Iterator[Match]:
    pose = [f"{block}.model.{n}" for block in ("block0", "encoder0") for n in (0, 2, 3, 5)]
    for ours, theirs in zip(
        (0, 2, 3, 5, 6, 8, 9, 11, 12, 14), (*pose, "model0.0", "model0.2"), strict=True
    ):
        yield f"pose_encoder.{ours}", f"enc_content.{theirs}"
    for n in range(20):
        yield f"style_encoder.vgg.features.{n}", f"enc_style.vgg.{n}"
    yield "style_encoder.project", "enc_style.model0.0"
    yield "style_mlp.1", "dec.fc.fc"
    for n in range(3):
        yield f"style_mlp.{3 + 2 * n}", f"dec.mlp.model.{n}.fc"
    for n in range(4):
        yield f"style_encoder.stages.{n}", f"enc_style.conv{n + 1}.conv"
        for half, number in (("first", 1), ("second", 2)):
            yield f"adain_blocks.{n}.{half}", f"dec.model0_{n}.0.model{number}.0.conv"
            afn = f"dec.model0_{n + 4}.0"
            yield f"afn_blocks.{n}.{half}", f"{afn}.model{number}.0.conv"
            yield f"afn_blocks.{n}.{half}_norm.modulation.0", f"{afn}.models{number}.0.conv"
            yield f"afn_blocks.{n}.{half}_norm.modulation.3", f"{afn}.models{number}.1.conv"
    attention = {
        "input_norm": "LN_{}_pose",
        "style_norm": "LN_{}_style",
        "pose_norm": "LN_{}_pose_0",
        "style_value": "value{}_conv_sa",
        "query": "query{}_conv",
        "key": "key{}_conv",
        "value": "value{}_conv",
        "pose_projection": "query{}_conv_0",
        "feed_forward.0": "FFN{}_1.fc1",
        "feed_forward.2": "FFN{}_1.fc2",
        "style_gate": "gamma{}_style_sa",
        "attention_gate": "gamma{}_1",
        "feed_forward_gate": "gamma{}_3",
    }
    for n in range(2):
        for ours_name, their_name in attention.items():
            yield f"casd_blocks.{n}.{ours_name}", f"dec.{their_name.format(n + 3)}"
        yield f"decoder.{3 * n}", f"dec.model1.{2 * n + 1}.conv"
        yield f"decoder.{3 * n + 1}", f"dec.model1.{2 * n + 1}.norm"
    yield "decoder.6", "dec.model2.0.conv"


def _pctnet(prefix: str) -> Iterator[Match]:
    layers = {0: "prepro.1", 1: "prepro.2", 21: "postpro.1"}
    for n in (0, 1, 3, 4):
        layers |= {3 + n: f"encoder.{n}", 15 + n: f"decoder.{n}"}
    for ours, theirs in layers.items():
        yield f"pctnet.{ours}", prefix + theirs
    for block in range(6):
        for n in (0, 1, 4, 5):
            yield f"pctnet.{9 + block}.branch.{n}", f"{prefix}residual.{block}.conv_block.{n + 1}"


def _isnet() -> Iterator[Match]:
    yield from _pctnet(_PCTNET_INSIDE_ISNET)
    for n in range(6):
        for ours, theirs in (("first", "conv1"), ("second", "conv2"), ("skip", "skip")):
            yield f"style_encoder.{n}.{ours}", f"enc_style.model.{n}.{theirs}.conv"
    yield "decoder.start", "fc"
    yield "decoder.to_image", "conv_img"
    blocks = ("head_0", "G_middle_0", "G_middle_1", "up_0", "up_1", "up_2", "up_3")
    for (n, block), kind, number in product(enumerate(blocks), ("style", "edge", "pose"), (0, 1)):
        unit, suffix = f"decoder.blocks.{n}.{kind}_units.{number}", f"{kind[0]}{number + 1}"
        norm = f"{block}.norm_{suffix}"
        yield f"{unit}.conv", f"{block}.conv_{suffix}"
        yield f"{unit}.modulation.0", f"{norm}.mlp_shared.0"
        yield f"{unit}.modulation.2", f"{norm}.mlp_gamma", f"{norm}.mlp_beta"
