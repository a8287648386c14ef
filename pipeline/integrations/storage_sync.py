"""Copies a stage's outputs between a local folder and `compute.storage`.

`<storage>/index/<output>.json` lists each output's files with their hashes. Only files that differ
are sent, and only files that it listed are ever deleted.
"""

import hashlib
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline import files
from pipeline.errors import UserError
from pipeline.lease import lease
from pipeline.progress import with_progress

_AT_ONCE = 8
_WORTH_A_BAR = 100  # files


def upload(folder: str, storage: str, output: str) -> None:
    """`output` is a file or a folder, named from the workspace's root."""
    top = Path(folder, output)
    found = (file for file in (top, *top.rglob("*")) if file.is_file())
    ours = {file.relative_to(folder).as_posix(): files.sha256(file) for file in found}
    if not ours or (ours == index(storage, output) and not _unsent(ours, storage, output)):
        return
    with lease(f"{storage}/index/{output}.lease", f"{storage}/{output}"):
        theirs, changed = index(storage, output), _unsent(ours, storage, output)
        # If this is cut short, the index must not vouch for what has been replaced.
        files.write_json(_index(storage, output), theirs | dict.fromkeys(changed, ""))

        def send(name: str) -> None:
            files.write_bytes(f"{storage}/{name}", files.read_bytes(f"{folder}/{name}"))

        # A manifest or a config says that the files beside it are there.
        last = {name for name in changed if name.endswith(".json")}
        _each(send, changed - last, f"sending {output}")
        _each(send, last, f"sending {output}")
        gone = theirs.keys() - ours.keys()
        _each(lambda name: files.delete(f"{storage}/{name}"), gone, f"tidying {output}")
        files.write_json(_index(storage, output), ours)


def download(storage: str, folder: str, output: str) -> None:
    listed = index(storage, output)

    def fetch(name: str) -> None:
        content = files.read_bytes(f"{storage}/{name}")
        inside = Path(folder, name).resolve().is_relative_to(Path(folder, output).resolve())
        if not inside or hashlib.sha256(content).hexdigest() != listed[name]:
            raise UserError(f"{storage}/{name} is not what its stage wrote. Run the stage again.")
        files.write_bytes(f"{folder}/{name}", content)

    _each(fetch, listed, f"fetching {output}")


def index(storage: str, output: str) -> dict[str, str]:
    location = _index(storage, output)
    return files.read_json(location) if files.is_file(location) else {}


def _index(storage: str, output: str) -> str:
    return f"{storage}/index/{output}.json"


def _unsent(ours: dict[str, str], storage: str, output: str) -> set[str]:
    """Those that differ from the index, or that someone has deleted."""
    theirs = index(storage, output)
    folders = {name.rpartition("/")[0] for name in theirs}
    there = {f"{at}/{name}" for at in folders for name in files.file_names(f"{storage}/{at}")}
    return {name for name in ours if name not in there or theirs.get(name) != ours[name]}


def _each(action: Callable[[str], None], names: Collection[str], label: str) -> None:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        done = threads.map(action, names)
        list(with_progress(done, label, len(names), "file") if len(names) > _WORTH_A_BAR else done)
