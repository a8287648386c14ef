"""`posewright check`."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config.settings import Settings

PARAMS = Path("params.yaml")


def check(
    data_set: Annotated[str, typer.Argument(metavar="DATASET", help="A folder, or its URI.")],
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="Settings, such as data.labels=atr. In the data set's own workspace, they are "
            "laid over params.yaml.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with every problem.")
    ] = False,
    sheet: Annotated[
        Path | None,
        typer.Option(metavar="PNG", help="Draw skeletons and regions over a sample of the photos."),
    ] = None,
) -> None:
    """Read a data set as training would, and say what is in it and what is wrong."""
    from pipeline import files
    from pipeline.config.data import ANNOTATOR_HINT
    from pipeline.data.images import encode_png
    from pipeline.data.reading.data_set import read_data_set
    from pipeline.data.sheet import contact_sheet

    root = files.absolute(data_set)
    if sheet and sheet.suffix.lower() != ".png":
        raise UserError(f"--sheet: {sheet} should end in .png.")
    if sheet and files.lies_in(sheet, root):
        raise UserError(f"--sheet: {sheet} lies inside the data set. Put it beside it.")
    settings = _settings(root, changes or [])
    found = read_data_set(settings.data, settings.annotator.is_on, _over_threads)
    teachers = (photo for photo in found.photos if photo.parsing and photo.joints is not None)
    if settings.annotator.is_trained_here and found.photos and not any(teachers):
        cause = "annotator.backend is dinov2, but no photo has joints and parsing to learn from."
        found.findings.add("unusable", f"{cause} {ANNOTATOR_HINT}")
    unusable, untrainable = found.findings.of("unusable"), found.findings.of("cannot train")
    if as_json:
        result = {
            "images": len(found.photos),
            "pairs": len(found.pairs),
            "skipped": found.skipped.total(),
            "splits": found.counts(),
            "usable": not unusable,
            "trainable": not unusable and not untrainable,
            "notes": found.findings.notes,
            "problems": [asdict(problem) for problem in found.findings.problems],
            "fingerprint": found.fingerprint(),
        }
        typer.echo(json.dumps(result, indent=2))
    elif found.photos:
        typer.echo(f"{found.summary()}\nFingerprint: {found.fingerprint()}")
        if not unusable:
            typer.echo(f"It cannot train. {untrainable[0]}" if untrainable else "It can train.")
    else:
        typer.echo("".join(f"{line}\n" for line in found.findings.summary()), nl=False)
    if sheet and found.photos:
        files.write_bytes(sheet, encode_png(contact_sheet(found, settings.data)))
        typer.echo(f"Wrote {sheet}.", err=True)
    if unusable:
        raise UserError("\n".join(unusable))


def _settings(root: str, changes: Sequence[str]) -> Settings:
    from pipeline import files
    from pipeline.config.params import changed, make_settings, parse_changes, read_yaml

    written = read_yaml(PARAMS) if PARAMS.is_file() else {}
    path = written["data"].get("path") if isinstance(written.get("data"), dict) else None
    if path and Path(files.absolute(str(path))).resolve() == Path(root).resolve():
        typer.echo(f"Using the settings in {PARAMS}.", err=True)
    else:
        written = {}
    return make_settings(
        changed(written, parse_changes(changes) | {"data.path": root}), "A setting"
    )


def _over_threads(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterator[Any]:
    """Threads: Pillow and hashlib release the interpreter while they work."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    from pipeline.progress import with_progress

    with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
        yield from with_progress(
            pool.map(function, jobs, buffersize=16), "reading", len(jobs), "part"
        )
