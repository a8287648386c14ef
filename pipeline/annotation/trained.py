"""Our own back end: a trained head on frozen DINOv2."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import batched, groupby
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from pipeline import files
from pipeline.annotation.figures import NECK, Maps, figures, joints_within, outlines
from pipeline.annotation.finding import cut, frame_around
from pipeline.annotation.folder import CONFIG, write_config
from pipeline.annotation.head import Head, encode
from pipeline.annotation.interface import Annotation, Box, Framing
from pipeline.batch import signed
from pipeline.errors import UserError
from pipeline.models.folder import pack, unpack
from pipeline.nn.device import choose_device
from pipeline.nn.dinov2 import PATCH, Dinov2

BACKBONE, HEAD = "dinov2.safetensors", "head.safetensors"
_BATCH = 16
# A search looks at this many patches, and at more only where it finds nobody.
_NEAR_PATCHES, _FAR_PATCHES = 600, 2000
# Bounds on a search's time: the shapes that get a closer look, and the pixels kept for that.
_MOST_SHAPES, _WORKING_SIDE = 24, 1400
# The share of a closer look's height that its shape fills.
_LOOSELY = 0.8
# With this share of one box inside another, both show the same person.
_SAME = 0.7


@dataclass(frozen=True, eq=False)
class TrainedAnnotator:
    backbone: Dinov2
    head: Head
    height: int
    framing: Framing

    def annotate(self, photos: Sequence[Image.Image]) -> list[Annotation]:
        found = []
        for grid, alike in groupby(photos, lambda photo: self._grid(photo.size)):
            for group in batched(alike, _BATCH, strict=False):
                seen = self._look(group, grid)
                found += [_annotation(p.size, *own) for p, own in zip(group, seen, strict=True)]
        return found

    def search(self, photo: Image.Image) -> list[Box]:
        photo = photo.reduce(max(1, max(photo.size) // _WORKING_SIDE))
        near = {self._grid(photo.size), _grid_of(photo.size, _NEAR_PATCHES)}
        far = {_grid_of(photo.size, _FAR_PATCHES)}
        return self._search(photo, near) or self._search(photo, far)

    def _search(self, photo: Image.Image, grids: set[tuple[int, int]]) -> list[Box]:
        views = (self._look([photo], grid)[0][0] for grid in sorted(grids))
        shapes = [Box.around(mask) for maps in views for mask in outlines(maps)]
        people: list[Box] = []
        for shape in sorted(shapes, key=lambda box: -box.area)[:_MOST_SHAPES]:
            if any(shape.share_in(known) > _SAME for known in people):
                continue
            person = self._closer(photo, shape)
            if person and all(max(person.share_in(p), p.share_in(person)) < _SAME for p in people):
                people.append(person)
        return people

    def _closer(self, photo: Image.Image, shape: Box, tries: int = 3) -> Box | None:
        """Who is there, seen at the scale of training. The shape may be just part of a person."""
        frame = frame_around(shape, photo.size, replace(self.framing, usual=_LOOSELY))
        [seen] = self.annotate([cut(photo.size, frame, 2 * self.height).image(photo)])
        if not seen.people:
            return None
        within, person = seen.people[0], seen.people[0].inside(frame)
        cut_off = (within.top == 0 and frame.top > 0) or (within.bottom == 1 and frame.bottom < 1)
        if cut_off and tries > 1:
            return self._closer(photo, person, tries - 1)
        # Enlarged, much looks like a pair of legs.
        return person if np.isfinite(seen.joints[NECK]).all() else None

    def _grid(self, size: tuple[int, int]) -> tuple[int, int]:
        """Columns and rows of patches at the height of training, unless that is a panorama."""
        rows = self.height // PATCH
        own = max(1, round(rows * size[0] / size[1])), rows
        return min(own, _grid_of(size, max(_NEAR_PATCHES, 2 * rows**2)))

    @torch.inference_mode()
    def _look(
        self, photos: Sequence[Image.Image], grid: tuple[int, int]
    ) -> list[tuple[Maps, Tensor]]:
        """Each photo's maps, and its regions' logits."""
        size = grid[0] * PATCH, grid[1] * PATCH
        pixels = torch.from_numpy(np.stack([p.resize(size, reducing_gap=3) for p in photos]))
        features, image = encode(self.backbone, signed(pixels.to(self.head.exemplars.device)))
        joints, regions = self.head(features, image)
        likeness = functional.interpolate(
            self.head.likeness(features)[:, None], regions.shape[2:], mode="bilinear"
        )
        maps = (t.cpu().numpy() for t in (joints.sigmoid(), regions.argmax(1) > 0, likeness[:, 0]))
        return list(zip(map(Maps, *maps, strict=True), regions, strict=True))


def _grid_of(size: tuple[int, int], patches: int) -> tuple[int, int]:
    scale = (patches / (size[0] * size[1])) ** 0.5
    columns, rows = (min(patches, max(1, round(side * scale))) for side in size)
    return columns, rows


def _annotation(size: tuple[int, int], maps: Maps, logits: Tensor) -> Annotation:
    people = sorted((f for f in figures(maps) if f.is_person), key=lambda f: -f.box.prominence)
    territory = people[0].territory if people else np.ones_like(maps.foreground)
    joints = people[0].joints if people else joints_within(maps, territory)
    # Enlarged before the choice is made, a region's outline is smooth.
    finer = functional.interpolate(logits[None], scale_factor=4, mode="bilinear")[0]
    regions = finer.max(0).indices.byte().cpu().numpy() * territory.repeat(4, 0).repeat(4, 1)
    pixels = (joints * size - 0.5).astype(np.float32)
    return Annotation(pixels, Image.fromarray(regions), [person.box for person in people])


def halved(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """DINOv2 is kept at half its published size, and the head is trained on just these values."""
    return {key: tensor.half() for key, tensor in tensors.items()}


def save_trained(
    folder: files.Location, annotator: TrainedAnnotator, description: Mapping[str, Any]
) -> None:
    files.write_bytes(f"{folder}/{BACKBONE}", pack(halved(annotator.backbone.state_dict())))
    files.write_bytes(f"{folder}/{HEAD}", pack(annotator.head.state_dict()))
    shape = {"height": annotator.height, "framing": asdict(annotator.framing)}
    write_config(folder, "dinov2", {**shape, **description})


def load_trained(
    folder: files.Location, config: Mapping[str, Any], device: str
) -> TrainedAnnotator:
    head = Head().requires_grad_(False).eval()
    try:
        backbone = Dinov2(unpack(f"{folder}/{BACKBONE}"))
        head.load_state_dict(unpack(f"{folder}/{HEAD}"))
        height, framing = config["height"], Framing(**config["framing"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{folder} is damaged: its weights and its {CONFIG} do not make an annotator."
        ) from error
    hold = choose_device(device, "fp32").hold
    return TrainedAnnotator(hold(backbone), hold(head), height, framing)
