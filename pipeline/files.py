"""Files at a local path or at any URI that `pyarrow.fs` opens."""

import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pyarrow import fs

from pipeline.errors import UserError

Location = str | Path

# The seconds to wait for a store that is down. A variable, so that other processes inherit it.
PATIENCE = "POSEWRIGHT_STORAGE_PATIENCE"
# How Arrow words S3's passing failures.
_OUTAGE = re.compile(
    r"NETWORK_CONNECTION|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|SLOW_DOWN|THROTTLING"
    r"|REQUEST_TIMEOUT|HTTP status 5\d\d"
)


def absolute(location: Location) -> str:
    """The same place, named so that it does not depend on the working directory."""
    text = os.fspath(location)
    if "://" in text:
        return text.rstrip("/")
    # Path.expanduser fails on a name such as ~draft.csv.
    return str(Path(os.path.expanduser(text)).absolute())  # noqa: PTH111


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location) and not os.fspath(location).startswith("file://")


def locate(location: Location) -> tuple[fs.FileSystem, str]:
    text = absolute(location)
    if match := re.fullmatch("s3://(([^/?@]+)[^?]*)", text):
        return _bucket(match[2], os.getpid()), match[1]
    return fs.FileSystem.from_uri(text) if "://" in text else (fs.LocalFileSystem(), text)


@cache
def _bucket(name: str, process: int) -> fs.FileSystem:
    """A new client looks up its region and credentials. None may cross a fork."""
    return fs.FileSystem.from_uri(f"s3://{name}")[0]


def _using[Result](
    location: Location, use: Callable[[fs.FileSystem, str], Result], action: str = "read"
) -> Result:
    deadline = time.monotonic() + float(os.environ.get(PATIENCE, 0))
    while True:
        try:
            return use(*locate(location))
        except UnicodeEncodeError:
            raise UserError(f"{location} has a name that is not UTF-8. Rename it.") from None
        # Arrow raises a ValueError for a malformed path or URI.
        except (OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError) and action == "read":
                raise UserError(f"{location} does not exist.") from None
            if not _OUTAGE.search(str(error)) or time.monotonic() >= deadline:
                raise UserError(f"{location} cannot be {action}: {error}") from error
        time.sleep(2)


def is_file(location: Location) -> bool:
    return _using(location, lambda system, path: system.get_file_info(path).is_file)


def is_folder(location: Location) -> bool:
    kind = _using(location, lambda system, path: system.get_file_info(path).type)
    return kind == fs.FileType.Directory


def file_names(folder: Location) -> list[str]:
    """The sorted names of the files directly inside a folder; none if it is absent."""
    found = _using(
        folder,
        lambda system, path: system.get_file_info(fs.FileSelector(path, allow_not_found=True)),
    )
    return sorted(info.base_name for info in found if info.is_file)


def tree(folder: Location) -> list[str]:
    """The sorted paths, from a folder, of the files below it. Hidden ones are left out."""

    def walk(system: fs.FileSystem, path: str) -> list[str]:
        if system.type_name == "local":
            return sorted(_walk(path, "", ()))
        found = system.get_file_info(fs.FileSelector(path, recursive=True))
        paths = (info.path.removeprefix(path).lstrip("/") for info in found if info.is_file)
        return sorted(path for path in paths if "/." not in f"/{path}")

    return _using(folder, walk)


def _walk(folder: str, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Arrow's own walk ends at a loop of links, or at one name that is not UTF-8."""
    real = Path(folder).resolve()
    if any(other.is_relative_to(real) for other in above):
        return
    for entry in list(os.scandir(folder)):
        if entry.name.startswith(".") or entry.name == "lost+found":
            continue
        if entry.is_symlink() and not Path(entry).exists():  # `is_dir` fails on a link to itself
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_file():
            yield prefix + entry.name


def lies_in(location: Path, folder: Location) -> bool:
    """Whether writing there would change a folder, or something that is linked into it."""
    if is_remote(folder) or not is_folder(folder):
        return False
    root, place = Path(locate(folder)[1]), Path(absolute(location)).resolve()
    paths = tree(folder)
    folders = {Path(name) for name in {path.rpartition("/")[0] for path in paths}}
    inside = {Path(), *folders, *(above for own in folders for above in own.parents)}
    if place.is_file() and any(map(place.samefile, (root / path for path in paths))):
        return True
    return any(place.is_relative_to((root / own).resolve()) for own in inside)


def read_at_most(location: Location, most: int) -> bytes:
    """A whole file. One of more than `most` bytes is refused unread."""

    def read(system: fs.FileSystem, path: str) -> bytes:
        with system.open_input_file(path) as file:
            if file.size() > most:
                raise UserError(f"{location} is over the limit of {most // 2**20} MiB.")
            return file.read()

    return _using(location, read)


def read_bytes(location: Location, offset: int = 0, length: int | None = None) -> bytes:
    def read(system: fs.FileSystem, path: str) -> bytes:
        with system.open_input_file(path) as file:
            if length is None:
                return file.read()
            return file.read_at(length, offset) if offset < file.size() else b""

    return _using(location, read)


def write_bytes(location: Location, content: bytes) -> None:
    """No reader sees half a file: it is written under a temporary name and renamed."""

    def put(system: fs.FileSystem, path: str) -> None:
        with system.open_output_stream(path, compression=None) as file:
            file.write(content)

    def write(system: fs.FileSystem, path: str) -> None:
        if system.type_name == "s3":  # an object appears only when it is whole
            return put(system, path)
        partial = f"{path}.{uuid.uuid4().hex[:8]}.partial"
        try:
            system.create_dir(path.rpartition("/")[0] or "/")
            put(system, partial)
            return system.move(partial, path)
        except BaseException:
            with suppress(OSError):
                system.delete_file(partial)
            raise

    _using(location, write, "written")


def delete(location: Location) -> None:
    """Remove a file, if it is there."""

    def remove(system: fs.FileSystem, path: str) -> None:
        with suppress(FileNotFoundError):
            system.delete_file(path)

    _using(location, remove, "deleted")


def read_json(location: Location) -> Any:
    try:
        return json.loads(read_bytes(location))
    except ValueError as error:
        raise UserError(f"{location} is not valid JSON: {error}") from error


def write_json(location: Location, value: Any) -> None:
    write_bytes(location, json.dumps(value, indent=2).encode() + b"\n")


def sha256(location: Location) -> str:
    def digest(system: fs.FileSystem, path: str) -> str:
        with system.open_input_file(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return _using(location, digest)


def fingerprint(value: Any) -> str:
    """A hash of any JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def check_format(location: Location, found: object, supported: int) -> None:
    if found != supported:
        raise UserError(
            f"{location} has format version {found}, and this posewright reads version "
            f"{supported}. Open it with the posewright that wrote it, or a later one."
        )
