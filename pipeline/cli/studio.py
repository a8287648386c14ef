"""`posewright studio`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from pipeline.cli.transfer import Annotator, Precision
from pipeline.errors import UserError


def studio(
    models: Annotated[
        list[str] | None,
        typer.Argument(help="Model folders or MLflow URIs. By default, this workspace's."),
    ] = None,
    examples: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Photos to offer. By default, this workspace's test photos."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free from 7860.")
    ] = None,
    annotator: Annotator = None,
    precision: Precision = "auto",
) -> None:
    """Try the models in a web page on this machine."""
    if not find_spec("gradio"):
        raise UserError("The studio needs Gradio. Install it: pip install 'posewright[studio]'")

    from pipeline.studio.launch import serve

    serve(models or [], examples, port, annotator, precision)
