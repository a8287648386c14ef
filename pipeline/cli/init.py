"""`posewright init`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    profile: Annotated[
        Literal["demo", "full"],
        typer.Option(help="demo: narrow models for a laptop. full: the papers' sizes, for GPUs."),
    ] = "demo",
    preset: Annotated[
        Literal["paper", "released", "improved"] | None,
        typer.Option(
            help="Follow the papers, the authors' published code, or our faster recipe.",
            show_default="improved for demo, paper for full",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A data set's folder. Without it, mannequins are made."),
    ] = None,
) -> None:
    """Write a workspace where `dvc repro` trains, scores and registers the models."""
    from pipeline.integrations.workspace import write_workspace

    # `improved` has been measured only at the demo's size.
    write_workspace(folder, profile, preset or ("improved" if profile == "demo" else "paper"), data)
    typer.echo(f"Next: look over {folder / 'params.yaml'}, then run `dvc repro` there.")
