"""What every script in stages/ starts with."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline import cache, files
from pipeline.config.layout import Places
from pipeline.config.params import parse_changes, read_params
from pipeline.config.settings import Settings
from pipeline.errors import UserError, plain_errors
from pipeline.integrations import storage_sync
from pipeline.integrations.dvc_stage import DvcStage, end_with_dvc, outputs_of
from pipeline.integrations.environment import in_rays_copy, jobs_server, on_cluster

# Less than the half hour after which the other workers give up on the first.
STORAGE_PATIENCE_SECONDS = 20 * 60
_USAGE = "Any value of params.yaml can be given as key=value, such as casd.training.steps=100."


@contextmanager
def stage(heavy: bool = False, operands: int = 0) -> Iterator[tuple[Settings, Places]]:
    """The checked settings, and where to read and write. A user's mistake ends in one message.

    Where RAY_ADDRESS names a jobs server, a `heavy` stage runs there instead of in the block.
    The first `operands` arguments are the script's own.
    """
    if {"-h", "--help"} & set(sys.argv):
        print(sys.modules["__main__"].__doc__, _USAGE, sep="\n")
        sys.exit()
    with plain_errors():
        changes, dvc = parse_changes(sys.argv[1 + operands :]), DvcStage.current()
        settings = read_params(changes=changes)
        if dvc:
            end_with_dvc()
        before = dvc.snapshot(settings) if dvc else {}
        submitted = heavy and jobs_server()
        storage = _open_storage(settings, needed=bool(submitted) or in_rays_copy())
        inputs = dvc.inputs(settings) if dvc else []
        if storage and (submitted or on_cluster()):
            send(inputs, storage)
        if submitted:
            _run_as_job(storage, inputs, outputs_of(dvc.entry) if dvc else [])
        else:
            with _places(storage, dvc is not None) as places:
                yield settings, places
        # DVC records a stage's inputs when it ends, and would take this result for the new ones'.
        after = dvc.snapshot(read_params(changes=changes)) if dvc else {}
        if changed := sorted({key for key in before | after if before.get(key) != after.get(key)}):
            raise UserError(
                f"{', '.join(changed)} changed while {dvc and dvc.name} ran. Run `dvc repro` "
                "again; a finished training run is reused wherever it still applies."
            )
        if submitted:
            sys.exit()


def send(outputs: Sequence[str], storage: str, folder: str = ".") -> None:
    for output in outputs:
        storage_sync.upload(folder, storage, output)


def _open_storage(settings: Settings, needed: bool) -> str:
    """Empty where there is none, or where it is the workspace itself."""
    storage = settings.compute.storage or ""
    if needed and not storage:
        raise UserError(
            "A job runs in Ray's temporary copy of this folder, so its outputs would be lost. Set "
            "compute.storage to an S3 URI or a shared folder, and run `dvc repro upload`."
        )
    if storage:
        try:
            files.write_bytes(f"{storage}/index/README", b"posewright's lists of its files here.\n")
        except UserError as error:
            raise UserError(f"compute.storage: {error}") from error
    # A store that has answered is waited for. One that never did is a mistake in the settings.
    os.environ.setdefault(files.PATIENCE, str(STORAGE_PATIENCE_SECONDS if storage else 0))
    os.environ[cache.LIMIT] = str(settings.compute.cache_gb)
    return "" if Path(storage).resolve() == Path.cwd() else storage


@contextmanager
def _places(storage: str, under_dvc: bool) -> Iterator[Places]:
    """DVC's workspace is copied to the storage. Without DVC, the storage is the workspace."""
    with ExitStack() as stack:
        places = Places(storage if storage and (on_cluster() or not under_dvc) else ".")
        if storage and not under_dvc:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="posewright-"))
            places = Places(storage, scratch)
        yield places
        if storage:
            send(places.written, storage, places.outputs)
            for output in () if under_dvc else places.written:
                print(f"Stored {storage}/{output}")


def _run_as_job(storage: str, inputs: list[str], outputs: list[str]) -> None:
    from pipeline.integrations.submit import submit  # imports Ray

    submit(sys.argv, [storage_sync.index(storage, name) for name in inputs])
    for output in outputs:
        storage_sync.download(storage, ".", output)
