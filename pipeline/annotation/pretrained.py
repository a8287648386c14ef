"""The `transformers` back end: a person detector, ViTPose and a human parser."""

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from pipeline import files
from pipeline.annotation.folder import copy_folder, write_config
from pipeline.annotation.interface import Annotation, Box, Framing
from pipeline.body import REGIONS
from pipeline.config.annotator import Pretrained
from pipeline.data.reading.keypoints import joints_from_triples
from pipeline.errors import UserError
from pipeline.nn.device import choose_device

_CLASSES = {
    "detector": "AutoModelForObjectDetection",
    "pose": "VitPoseForPoseEstimation",
    "parser": "AutoModelForSemanticSegmentation",
}
_SURE_PERSON, _SURE_JOINT = 0.7, 0.3
_COCO_JOINTS = 17
# The least that DETR was trained at. Its default, 800, takes three times as long.
_DETECTOR_SIDE = 480
# What ATR's, LIP's and FASHN's classes are called, less "left", "right" and a plural's s.
_WORDS = {
    "background": "background bag",
    "pants": "pant skirt belt",
    "hair": "hair hat",
    "gloves": "glove",
    "face": "face sunglasse glasse torso torsoskin jewelry",
    "upper_clothes": "upperclothe top dress coat jumpsuit scarf",
    "arms": "arm hand",
    "legs": "leg shoe sock feet",
}
_REGION_OF_WORD = {w: REGIONS.index(region) for region, own in _WORDS.items() for w in own.split()}


class Part(NamedTuple):
    processor: Any
    model: Any

    def run(self, photo: Image.Image, boxes: Any = None, **options: Any) -> Any:
        extra = {"boxes": boxes} if boxes else {}
        inputs = self.processor(photo, return_tensors="pt", **extra).to(self.model.device)
        with torch.inference_mode():
            return self.model(**inputs, **options)


@dataclass(frozen=True, eq=False)
class PretrainedAnnotator:
    detector: Part
    pose: Part
    parser: Part
    # For each of the parser's labels, an index into REGIONS.
    regions: np.ndarray
    framing: Framing = field(default_factory=Framing)

    def annotate(self, photos: Sequence[Image.Image]) -> list[Annotation]:
        return [self._annotate(photo) for photo in photos]

    def search(self, photo: Image.Image) -> list[Box]:
        # The processor would fail on a strip that it shrinks to nothing.
        if max(photo.size) > 50 * min(photo.size):
            return []
        outputs = self.detector.run(photo.reduce(max(1, min(photo.size) // 1000)))
        [found] = self.detector.processor.post_process_object_detection(outputs, _SURE_PERSON)
        names = [self.detector.model.config.id2label[label] for label in found["labels"].tolist()]
        boxes = (Box(*edges) for edges in found["boxes"].clamp(0, 1).tolist())
        return [b for b, name in zip(boxes, names, strict=True) if name == "person" and b.area]

    def _annotate(self, photo: Image.Image) -> Annotation:
        people = sorted(self.search(photo), key=lambda box: -box.prominence)
        person = people[0] if people else Box(0, 0, 1, 1)
        regions = self._regions(photo)
        if len(people) > 1:  # a parser knows nothing of whose clothes it sees
            columns = (np.arange(photo.width) + 0.5) / photo.width
            regions[:, (columns < person.left) | (columns > person.right)] = 0
        return Annotation(self._joints(photo, person), Image.fromarray(regions), people)

    def _joints(self, photo: Image.Image, person: Box) -> np.ndarray:
        box = np.multiply((person.left, person.top, person.width, person.height), photo.size * 2)
        boxes = [[box.tolist()]]
        # ViTPose+ has an expert for each data set, of which COCO's is the first.
        coco = torch.zeros(1, dtype=torch.long, device=self.pose.model.device)
        outputs = self.pose.run(photo, boxes, dataset_index=coco)
        [[found]] = self.pose.processor.post_process_pose_estimation(outputs, boxes)
        points = found["keypoints"].numpy()
        # It places every joint, even those beyond the photo.
        inside = ((points >= -0.5) & (points < photo.size)).all(axis=1)
        sure = inside & (found["scores"].numpy() >= _SURE_JOINT)
        return joints_from_triples(np.c_[points, sure].ravel().tolist(), "ViTPose's output")

    def _regions(self, photo: Image.Image) -> np.ndarray:
        [labels] = self.parser.processor.post_process_semantic_segmentation(
            self.parser.run(photo), target_sizes=[photo.size[::-1]]
        )
        return self.regions[labels.cpu().numpy()]


def open_pretrained(models: Pretrained, device: str) -> PretrainedAnnotator:
    place = choose_device(device, "fp32").place
    detector, pose, parser = (_open(role, name, place) for role, name in models)
    if models.parser == Pretrained().parser:
        print(f"{models.parser} is under NVIDIA's non-commercial licence.", file=sys.stderr)
    if side := detector.processor.size.get("shortest_edge"):
        detector.processor.size["shortest_edge"] = min(side, _DETECTOR_SIDE)
    if "person" not in detector.model.config.id2label.values():
        raise UserError(f"{models.detector} has no class called person. Give a COCO detector.")
    if (count := pose.model.config.num_labels) != _COCO_JOINTS:
        raise UserError(f"{models.pose} finds {count} joints. Give a ViTPose for COCO's 17.")
    labels = [name for _, name in sorted(parser.model.config.id2label.items())]
    regions = np.array([_region_of(label, models.parser) for label in labels], np.uint8)
    return PretrainedAnnotator(detector, pose, parser, regions)


def _region_of(label: str, parser: str) -> int:
    word = re.sub("left|right|[^a-z]", "", label.lower())
    region = _REGION_OF_WORD.get(word, _REGION_OF_WORD.get(word.removesuffix("s")))
    if region is None:
        raise UserError(
            f"{parser} has a class called {label}, which is no known part of a person. Give a "
            "human parser whose config.json names ATR's, LIP's or FASHN's classes."
        )
    return region


def _open(role: str, name: str, place: torch.device) -> Part:
    """No pickle is read, and no code that comes with a model is run."""
    folder = files.absolute(name)
    source, _, revision = (folder, "", "") if Path(folder).is_dir() else name.partition("@")
    options: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    try:
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # what matters in its report is checked below
        model, report = getattr(transformers, _CLASSES[role]).from_pretrained(
            source, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
        processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
    except ImportError as error:
        raise UserError(
            "Pretrained annotators need an extra: pip install 'posewright[annotators]'"
        ) from error
    except Exception as error:  # on a foreign folder, it raises errors of many kinds
        raise UserError(
            f"The {role} model {name} cannot be loaded: {str(error).partition('\n')[0]}\nGive a "
            f"folder, or a name on the hub, as annotator.pretrained.{role} in params.yaml."
        ) from error
    if report["missing_keys"]:  # they would be left random
        raise UserError(f"{name} is no {role} model: it has no {min(report['missing_keys'])}.")
    return Part(processor, model.to(place))


def save_pretrained(folder: files.Location, models: Pretrained) -> None:
    """With copies of the models, so that using the folder needs no hub."""
    annotator = open_pretrained(models, "cpu")
    with tempfile.TemporaryDirectory(prefix="posewright-") as scratch:
        for role in _CLASSES:
            for piece in getattr(annotator, role):
                piece.save_pretrained(f"{scratch}/{role}")
        copy_folder(scratch, folder)
    write_config(folder, "transformers", {"origin": models.model_dump()})


def load_pretrained(folder: files.Location, device: str) -> PretrainedAnnotator:
    with _local(folder) as here:
        return open_pretrained(Pretrained(**{role: f"{here}/{role}" for role in _CLASSES}), device)


@contextmanager
def _local(folder: files.Location) -> Iterator[str]:
    if not files.is_remote(folder):
        yield files.locate(folder)[1]
        return
    with tempfile.TemporaryDirectory(prefix="posewright-") as scratch:
        copy_folder(folder, scratch)
        yield scratch
