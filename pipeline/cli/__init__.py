"""The `posewright` command. Each subcommand imports its heavy libraries only when it runs."""

import typer

from pipeline.cli.benchmark import benchmark
from pipeline.cli.check import check
from pipeline.cli.import_checkpoint import import_checkpoint
from pipeline.cli.init import init
from pipeline.cli.score import score
from pipeline.cli.studio import studio
from pipeline.cli.study import study
from pipeline.cli.transfer import animate, export_pairs, transfer, try_on
from pipeline.errors import plain_errors

app = typer.Typer(
    help="Train, measure and serve pose-transfer models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
USING = transfer, try_on, animate, export_pairs, studio
for command in (init, check, *USING, import_checkpoint, score, benchmark):
    app.command()(command)
app.add_typer(study, name="study")


def main() -> None:
    with plain_errors():
        app()
