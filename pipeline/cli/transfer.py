"""`posewright transfer`, `try-on`, `animate` and `export-pairs`: a trained model put to use."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.errors import UserError
from pipeline.integrations.loading import load


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


_POSE = "A photo of the pose, or a keypoint file in the source's pixels (FILE, or TABLE#NAME)."
ModelName = Annotated[
    str, typer.Argument(help="A model folder, or an MLflow URI such as models:/casd@champion.")
]
Source = Annotated[str, _option("IMG", "The photo of the person.")]
Out = Annotated[str, _option("PNG", "Where to write the result.")]
SourcePose = Annotated[str | None, _option("FILE", "The source's joints, if you have them.")]
SourceParsing = Annotated[str | None, _option("MAP", "The source's parsing, if you have it.")]
Labels = Annotated[str | None, _option("SCHEME", "The maps' labels, if they cannot be detected.")]
ParsingOut = Annotated[str | None, _option("PNG", "Also write CASD's predicted parsing.")]
Annotator = Annotated[
    str | None,
    _option("DIR", "What finds joints and parsing. By default, the one beside the model."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds SCA-GAN's noise.")]
Precision = Annotated[
    Literal["auto", "bf16", "fp32"], typer.Option(help="auto is bf16 where that is native.")
]


def transfer(
    model: ModelName,
    source: Source,
    pose: Annotated[str, _option("POSE", _POSE)],
    out: Out,
    source_pose: SourcePose = None,
    source_parsing: SourceParsing = None,
    labels: Labels = None,
    parsing_out: ParsingOut = None,
    edges_out: Annotated[str | None, _option("PNG", "Also write SCA-GAN's moved edges.")] = None,
    annotator: Annotator = None,
    seed: Seed = 0,
    precision: Precision = "auto",
) -> None:
    """Show the person in a photo in another pose."""
    _check([out, parsing_out, edges_out], [source, pose, source_pose, source_parsing])
    loaded = load(model, annotator, precision)
    person = loaded.person(source, source_pose, source_parsing, labels)
    loaded.transfer(person, pose, seed).save(out, parsing_out, edges_out)


def try_on(
    model: ModelName,
    source: Source,
    reference: Annotated[
        list[str], _option("IMG", "The photo to take from, or one for each part.")
    ],
    part: Annotated[list[str], _option("upper|lower|head", "What to take. Repeat it for several.")],
    out: Out,
    pose: Annotated[str | None, _option("POSE", f"{_POSE} By default, the source's own.")] = None,
    blend: Annotated[
        float, typer.Option(min=0, max=1, help="From 0, the source's style, to 1, the reference's.")
    ] = 1,
    source_pose: SourcePose = None,
    source_parsing: SourceParsing = None,
    reference_pose: Annotated[
        list[str] | None, _option("FILE", "Each reference's joints, if you have them.")
    ] = None,
    reference_parsing: Annotated[
        list[str] | None, _option("MAP", "Each reference's parsing, if you have it.")
    ] = None,
    labels: Labels = None,
    parsing_out: ParsingOut = None,
    annotator: Annotator = None,
    seed: Seed = 0,
    precision: Precision = "auto",
) -> None:
    """Give the person in a photo the clothes or head of another, with a CASD model."""
    missing: list[str | None] = [None] * len(reference)
    joints, maps = ([*own] if own else missing for own in (reference_pose, reference_parsing))
    inputs = [source, pose, source_pose, source_parsing, *reference, *joints, *maps]
    _check([out, parsing_out], inputs)

    from pipeline.inference.outfits import parts_in

    parts = parts_in(part)
    if len(reference) not in (1, len(parts)) or len(set(parts)) < len(parts):
        raise UserError("Name each --part once, with one --reference for all or one for each.")
    for option, given in (("--reference-pose", joints), ("--reference-parsing", maps)):
        if len(given) != len(reference):
            raise UserError(f"Give a {option} for each --reference, or for none.")
    loaded = load(model, annotator, precision)
    loaded.check_try_on(parts)
    person = loaded.person(source, source_pose, source_parsing, labels)
    others = [loaded.person(*own, labels) for own in zip(reference, joints, maps, strict=True)]
    worn = {name: others[n % len(others)] for n, name in enumerate(parts)}
    loaded.transfer(loaded.dress(person, blend, **worn), pose, seed).save(out, parsing_out)


def animate(
    model: ModelName,
    source: Source,
    poses: Annotated[str, _option("DIR_OR_VIDEO", "A video, or a folder of photos or keypoints.")],
    out: Annotated[str, _option("GIF_OR_MP4", "Where to write the result.")],
    fps: Annotated[
        float | None, _option("RATE", "By default a video's own, up to 30; 8 for a folder.")
    ] = None,
    smooth: Annotated[bool, typer.Option(help="Average away the joints' jitter.")] = True,
    source_pose: SourcePose = None,
    source_parsing: SourceParsing = None,
    labels: Labels = None,
    annotator: Annotator = None,
    seed: Seed = 0,
    precision: Precision = "auto",
) -> None:
    """Move the person in a photo through a sequence of poses."""
    _check([out], [source, poses, source_pose, source_parsing], (".gif", ".mp4"))
    loaded = load(model, annotator, precision)
    person = loaded.person(source, source_pose, source_parsing, labels)
    loaded.animate(person, poses, seed, fps, smooth).save(out)


def export_pairs(
    model: ModelName,
    sources: Annotated[str, _option("DIR", "A folder of photos of people.")],
    out: Annotated[Path, _option("DIR", "A new folder for the pairs.")],
    poses: Annotated[
        str | None, _option("DIR", "Photos or keypoint files. By default, the other sources.")
    ] = None,
    each: Annotated[int, typer.Option(min=1, help="Poses for each source.")] = 4,
    annotator: Annotator = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the choice of poses.")] = 0,
    precision: Precision = "auto",
) -> None:
    """Generate photos with CASD's predicted parsing, to train a human parser on."""
    from pipeline.inference import export

    loaded = load(model, annotator, precision)
    typer.echo(f"{out} holds {export.export_pairs(loaded, sources, out, poses, each, seed)} pairs.")


def _check(
    outputs: list[str | None], inputs: list[str | None], suffixes: tuple[str, ...] = (".png",)
) -> None:
    """Before the seconds that a model takes to load."""
    from pipeline.inference.inputs import check_outputs

    check_outputs([out for out in outputs if out is not None], filter(None, inputs), suffixes)
