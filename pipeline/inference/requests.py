"""A server's records. Every file in one is its content: nothing in a request is ever opened."""

import base64
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pipeline.errors import UserError
from pipeline.inference.inputs import Upload
from pipeline.inference.model import Model, Source
from pipeline.inference.outfits import parts_in
from pipeline.inference.subjects import Subject

FIELDS = (
    *("source", "pose", "reference", "part", "blend"),
    *("source_pose", "source_parsing", "reference_pose", "reference_parsing", "labels"),
)
MOST_RECORDS = 32
MOST_FILE_BYTES = 64 * 2**20


def answer(model: Model, records: Sequence[Mapping[str, Any]], seed: int) -> list[dict[str, Any]]:
    if not 1 <= len(records) <= MOST_RECORDS:
        raise UserError(f"A request holds 1 to {MOST_RECORDS} records, not {len(records)}.")
    person, done = cache(model.person), 0

    def pairs() -> Iterator[tuple[Source, Upload | None]]:
        nonlocal done
        for record in records:
            # A field that only other records have is NaN.
            given = {key: v for key, v in record.items() if v is not None and v == v}
            yield _pair(model, person, given)
            done += 1

    try:
        results = list(model.transfer_all(pairs(), seed))
    except UserError as error:
        if done == len(records) or len(records) == 1:
            raise
        raise UserError(f"Record {done + 1}: {error}") from None
    return [
        {key: result.png(key) for key in ("image", "parsing", "edges") if getattr(result, key)}
        | {"notes": " ".join(result.notes)}
        for result in results
    ]


def _pair(
    model: Model, person: Callable[..., Subject], record: Mapping[str, Any]
) -> tuple[Source, Upload | None]:
    def file(key: str) -> Upload | None:
        return decode_file(record[key], key) if key in record else None

    if unknown := [key for key in record if key not in FIELDS]:
        raise UserError(f"A field is one of {', '.join(FIELDS)}, not {unknown[0]!r:.40}.")
    if "source" not in record or not record.keys() & {"pose", "reference"}:
        raise UserError("A record needs source, and either pose or reference and part.")
    part, labels = record.get("part", ""), record.get("labels")
    if not isinstance(part, str) or not isinstance(labels, str | None):
        raise UserError('part and labels must be text, such as "upper,lower" and "lip".')
    parts = parts_in([part])
    if record.keys() & {"reference", "reference_pose", "reference_parsing", "part", "blend"}:
        model.check_try_on(parts)
        if "reference" not in record:
            raise UserError("A try-on needs reference, the photo to take the part from.")
    blend = record.get("blend", 1)
    if not isinstance(blend, int | float):
        raise UserError("blend must be a number from 0 to 1.")
    source = person(file("source"), file("source_pose"), file("source_parsing"), labels)
    if not parts:
        return source, file("pose")
    reference = person(file("reference"), file("reference_pose"), file("reference_parsing"), labels)
    return model.dress(source, blend, **dict.fromkeys(parts, reference)), file("pose")


def decode_file(value: object, name: str) -> Upload:
    """Bytes, base64, or for keypoints JSON itself."""
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, str):
        try:
            is_json = value.lstrip().startswith("{")
            value = (
                value.encode()
                if is_json
                else base64.b64decode("".join(value.split()), validate=True)
            )
        except ValueError:
            value = None
    if not isinstance(value, bytes):
        raise UserError(
            f"{name} must be a file's content in base64, and cannot be a path or a URL."
        )
    if len(value) > MOST_FILE_BYTES:
        raise UserError(f"{name} is over the limit of {MOST_FILE_BYTES // 2**20} MiB.")
    return Upload(name, value)
