"""The stored form of a data set: layers of WebDataset tars with Parquet tables.

    <data>/<layer>/manifest.json
    <data>/<layer>/<split>/00000.tar ...
    <data>/<layer>/<split>/photos.parquet      key, shard; main member's offset, length and CRC
    <data>/shards/<split>/pairs.parquet        source and target keys
    <data>/shards/<split>/labels.parquet       the data set's own joints, and its parsing files

The layers are `shards` (the photos), `pose`, `edges` and `parsing`. They share keys and shard
numbers. A key is the photo's row number in its split.
"""

import hashlib
import io
import tarfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline import cache, files
from pipeline.errors import UserError

FORMAT_VERSION = 1
SPLITS = ("train", "validation", "test")
PHOTOS, POSE, EDGES, PARSING = "shards", "pose", "edges", "parsing"
_REPAIR = "Delete it and run `dvc repro`, which restores it. Training then resumes."

# Like `map`, but free to run the calls elsewhere.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Sample:
    """One key's tar members by extension, the main one first, and its further table columns."""

    members: Mapping[str, bytes]
    columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ShardJob:
    split: str
    number: int
    items: Mapping[int, Any]  # by key: what the layer's function needs to make that sample


def write_layer(
    folder: str,
    jobs: Sequence[ShardJob],
    make: Callable[[str, Any], Sample],
    spread: Spread,
    description: Mapping[str, Any],
) -> None:
    """Write `make(split, item)` for every item. The manifest comes last, and marks it complete.

    Only this process writes, so workers need not see the folder.
    """
    rows: dict[str, list[dict[str, Any]]] = {split: [] for split in SPLITS}
    digests: dict[str, list[str]] = {split: [] for split in SPLITS}
    made = spread(partial(_make_shard, make), jobs)
    for job, (shard_rows, content) in zip(jobs, made, strict=True):
        files.write_bytes(_tar(f"{folder}/{job.split}", job.number), content)
        rows[job.split] += shard_rows
        digests[job.split].append(hashlib.sha256(content).hexdigest())
    schema = pa.Table.from_pylist(rows["train"][:1]).schema
    for split in SPLITS:
        write_table(f"{folder}/{split}/photos.parquet", pa.Table.from_pylist(rows[split], schema))
    manifest = {"format_version": FORMAT_VERSION, **description, "sha256": digests}
    files.write_json(f"{folder}/manifest.json", manifest)


def _make_shard(
    make: Callable[[str, Any], Sample], job: ShardJob
) -> tuple[list[dict[str, Any]], bytes]:
    rows, buffer = [], io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for key, item in job.items.items():
            sample = make(job.split, item)
            main = next(iter(sample.members.values()))
            place = {
                "offset": buffer.tell() + tarfile.BLOCKSIZE,
                "length": len(main),
                "crc32": zlib.crc32(main),
            }
            rows.append({"key": key, "shard": job.number, **place, **sample.columns})
            for extension, content in sample.members.items():
                # A bare TarInfo has no time or owner, so the same input gives the same bytes.
                member = tarfile.TarInfo(f"{key:08d}.{extension}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return rows, buffer.getvalue()


def write_table(location: str, table: pa.Table) -> None:
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    files.write_bytes(location, buffer.getvalue())


def read_table(location: str) -> pa.Table:
    content = pa.BufferReader(files.read_bytes(location))
    try:
        return pq.ParquetFile(content).read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{location} is damaged: {error} {_REPAIR}") from error


def read_manifest(data: str, layer: str) -> dict[str, Any]:
    location = f"{data}/{layer}/manifest.json"
    if not files.is_file(location):
        raise UserError(f"{data}/{layer} has not been made yet. Run `dvc repro`.")
    manifest = files.read_json(location)
    files.check_format(location, manifest.get("format_version"), FORMAT_VERSION)
    return manifest


def read_pairs(data: str, split: str) -> np.ndarray:
    """(pairs, 2) source and target keys."""
    table = read_table(f"{data}/{PHOTOS}/{split}/pairs.parquet")
    return np.stack([table["source"].to_numpy(), table["target"].to_numpy()], axis=1)


def data_hash(data: str, layers: Iterable[str], split: str) -> str:
    """Changes when anything in these layers of a split does, or its pairs."""
    manifests = [read_manifest(data, layer) for layer in layers]
    digests = [(manifest["sha256"][split], manifest.get("scheme")) for manifest in manifests]
    pairs = read_pairs(data, split).tobytes()
    return files.fingerprint([digests, hashlib.sha256(pairs).hexdigest()])


class Layer:
    """One split of a layer, whose main members are read by offset."""

    def __init__(self, data: str, layer: str, split: str) -> None:
        self.manifest = read_manifest(data, layer)
        self.folder = files.absolute(f"{data}/{layer}/{split}")
        self.table = read_table(f"{self.folder}/photos.parquet")
        self.shards, self._offsets, self._lengths, self._checks = (
            self.table[column].to_numpy() for column in ("shard", "offset", "length", "crc32")
        )
        self._tars = self.manifest["sha256"][split]

    def __len__(self) -> int:
        return len(self.table)

    def read(self, key: int) -> bytes:
        tar, digest = _tar(self.folder, self.shards[key]), self._tars[self.shards[key]]
        for _ in range(2):  # the first may come from a damaged copy
            content = cache.read(tar, digest, self._offsets[key], self._lengths[key])
            if zlib.crc32(content) == self._checks[key]:
                return content
            cache.forget(digest)
        raise UserError(f"{tar} is damaged, or was replaced while in use. {_REPAIR}")

    def describe(self, key: int) -> str:
        return f"sample {key} of {_tar(self.folder, self.shards[key])}"

    def largest_shard(self) -> int:
        """About its size in bytes."""
        return int((self._offsets + self._lengths).max(initial=0))


def _tar(folder: str, number: int) -> str:
    return f"{folder}/{number:05d}.tar"
