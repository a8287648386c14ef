"""What the page asks of the models. A card is how the page holds a person and their joints."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, PositiveInt

from pipeline.body import JOINTS
from pipeline.data.drawing import with_regions
from pipeline.data.images import data_uri
from pipeline.errors import UserError
from pipeline.inference.model import Model
from pipeline.inference.requests import decode_file
from pipeline.inference.result import Result
from pipeline.inference.subjects import Finder, Label, Skeleton, Subject

NEEDS: tuple[Label, ...] = ("pose", "parsing")
# Dropped photos stay in memory, each annotated and encoded once, until this many follow them.
_KEPT = 64
_SHOWN = 512, 512

type Card = dict[str, Any]
_Coordinate = Annotated[float, Field(gt=-1e5, lt=1e5)]


class _Pose(BaseModel):
    size: tuple[PositiveInt, PositiveInt]
    joints: list[tuple[_Coordinate, _Coordinate] | None] = Field(
        min_length=JOINTS, max_length=JOINTS
    )


@dataclass(frozen=True)
class Drawn:
    title: str
    result: Result
    note: str = ""


class Bench:
    def __init__(
        self, models: Mapping[str, Model], finder: Finder, examples: Sequence[Subject]
    ) -> None:
        self.models, self.finder = models, finder
        self.examples = {f"example {n}": one for n, one in enumerate(examples, start=1)}
        self._dropped: dict[str, Subject] = {}

    def drop(self, name: str, content: str) -> Card:
        """A photo in base64."""
        photo = decode_file(content, name[:200])
        key = hashlib.sha256(photo.content).hexdigest()
        known = self._dropped.pop(key, None)
        self._dropped[key] = known or self.finder.subject(photo, NEEDS)
        if len(self._dropped) > _KEPT:
            del self._dropped[next(iter(self._dropped))]
        return self.card(key)

    def card(self, key: str) -> Card:
        subject = self._subject(key)
        assert subject.regions
        joints = subject.skeleton().joints.tolist()
        shown = subject.image.copy()
        shown.thumbnail(_SHOWN)
        return {
            "key": key,
            "picture": _jpeg_uri(shown),
            "parsing": _jpeg_uri(with_regions(shown, np.asarray(subject.regions), 0.85)),
            "size": subject.image.size,
            "joints": [None if np.isnan(joint).any() else joint for joint in joints],
            "note": " ".join(subject.trace.notes),
        }

    def draw(
        self,
        titles: Sequence[str],
        source: Card | None,
        pose: Card | None,
        reference: Card | None,
        parts: Sequence[str],
        blend: float,
        seed: int,
    ) -> list[Drawn]:
        if not source:
            raise UserError("Drop in a photo of a person to begin.")
        if parts and not reference:
            raise UserError("Choose a photo to take the clothes from.")
        person, skeleton = self._subject(source["key"]), _skeleton(pose) if pose else None
        worn = {part: self._subject(reference["key"]) for part in parts} if reference else {}
        drawn = []
        for title in titles:
            model, note = self.models[title], ""
            try:
                dressed = model.dress(person, blend, **worn) if worn else person
            except UserError as error:
                dressed, note = person, str(error)
            drawn.append(Drawn(title, model.transfer(dressed, skeleton, seed), note))
        return drawn

    def _subject(self, key: str) -> Subject:
        if subject := self.examples.get(key) or self._dropped.get(key):
            return subject
        raise UserError("The studio no longer has that photo. Drop it in again.")


def _skeleton(card: Card) -> Skeleton:
    pose = _Pose.model_validate(card)
    if not any(pose.joints):
        raise UserError("The pose has no joints. Drag some up from the tray, or choose another.")
    joints = [joint or (np.nan, np.nan) for joint in pose.joints]
    return Skeleton(np.array(joints, np.float32), pose.size)


def _jpeg_uri(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    return data_uri(file.getvalue(), "image/jpeg")
