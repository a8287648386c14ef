"""A trained model that takes a photo and a pose."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from pipeline import files
from pipeline.data.edges import xdog
from pipeline.data.geometry import Placement, at_height, place
from pipeline.data.people import make_batch, placed_person
from pipeline.data.reading.keypoints import no_joints
from pipeline.data.synthetic import generated_png
from pipeline.errors import UserError
from pipeline.models.base import Generator
from pipeline.models.folder import load_model
from pipeline.nn.device import Device, choose_device


@dataclass(frozen=True)
class Result:
    """Each picture has the source's proportions at the model's height."""

    image: Image.Image
    parsing: Image.Image | None = None  # CASD's prediction; its values are indices into REGIONS
    edges: Image.Image | None = None  # SCA-GAN's transferred edges


@dataclass(frozen=True)
class Model:
    generator: Generator
    device: Device

    @classmethod
    def load(cls, folder: files.Location, precision: str = "auto") -> Model:
        device = choose_device(precision=precision)
        return cls(device.freeze(load_model(folder)), device)

    def transfer(
        self,
        source: Image.Image,
        pose: np.ndarray,
        source_pose: np.ndarray | None = None,
        source_parsing: Image.Image | None = None,
        seed: int = 0,
    ) -> Result:
        """Poses are (18, 2) x and y in the source's pixels, with NaN for a missing joint.

        CASD needs the source's parsing, in LIP's labels. SCA-GAN needs the source's pose.
        """
        blueprint = self.generator.blueprint
        if not blueprint.edges and source_parsing is None:
            model = "CASD" if blueprint.casd else "This model"
            raise UserError(f"{model} needs the source's parsing map: give --source-parsing.")
        if blueprint.has_pctnet and source_pose is None:
            raise UserError("SCA-GAN needs the source's joints: give --source-pose.")
        if seed < 0:
            raise UserError(f"The seed must be 0 or more, not {seed}.")
        _check_pose("pose", pose, source.size)
        if blueprint.has_pctnet and source_pose is not None:
            _check_pose("source pose", source_pose, source.size)

        placement = place(source.size, blueprint.inputs.size, blueprint.inputs.fit)
        joints = no_joints() if source_pose is None else source_pose
        person = placed_person(placement, source, joints, source_parsing)
        if blueprint.edges:
            person = person.with_edges(xdog(Image.fromarray(person.image), blueprint.edges))
        batch = make_batch([person], [person._replace(joints=placement.joints(pose))], [[seed]])
        with torch.no_grad(), self.device.autocast():
            generated = self.generator(batch.to(self.device.place))

        pictures = {"image": self.generator.shown(generated.image)}
        pictures |= self.generator.by_products(generated)
        size = at_height(source.size, blueprint.inputs.size[0])
        return Result(**{name: _framed(p, placement, size) for name, [p] in pictures.items()})

    def png(self, image: Image.Image) -> bytes:
        return generated_png(image, self.generator.blueprint.model)


def _framed(picture: Image.Image, placement: Placement, size: tuple[int, int]) -> Image.Image:
    # Pillow resizes a palette image by its nearest pixel, whatever is asked.
    return placement.undo(picture).resize(size)


def _check_pose(name: str, joints: np.ndarray, size: tuple[int, int]) -> None:
    present = joints[np.isfinite(joints).all(axis=1)]
    if not len(present):
        raise UserError(f"The {name} has no joints.")
    inside = ((present >= -0.5) & (present < size)).all(axis=1)
    if inside.mean() < 0.5 or (len(present) > 1 and np.abs(present).max() <= 1):
        raise UserError(
            f"The {name} does not lie on the source, which is {size[0]} wide and {size[1]} high: "
            f"its joints reach x {present[:, 0].max():g} and y {present[:, 1].max():g}. "
            "Give them in the source's pixels."
        )
