"""Trains our own annotator on a data set's supplied labels, scores it and saves it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from pipeline.annotation.accuracy import PCK_TOLERANCE, measure
from pipeline.annotation.fitting import fit_head, make_lessons
from pipeline.annotation.interface import Box, Framing
from pipeline.annotation.scenes import Labelled, make_scene
from pipeline.annotation.trained import TrainedAnnotator, halved, save_trained
from pipeline.config import layout
from pipeline.config.settings import Settings
from pipeline.data.geometry import Placement
from pipeline.data.label_layers import SuppliedLabels
from pipeline.errors import UserError
from pipeline.nn.device import choose_device
from pipeline.nn.dinov2 import PATCH, Dinov2
from pipeline.nn.weights import WeightFolder

# Photos, drawn at random: that say how people are framed, and of a split that are scored.
_MOST_SURVEYED, _MOST_SCORED = 200, 500


def train_annotator(settings: Settings, places: layout.Places, folder: str) -> None:
    wanted, device = settings.annotator, choose_device(settings.compute.device, "fp32")
    rng = np.random.default_rng(wanted.seed)
    train = SuppliedLabels(settings.data, places, "train")
    if not (count := len(_labelled_keys(train))):
        raise UserError(
            f"No training photo in {settings.data.path} has both joints and a parsing map, so no "
            "annotator can learn from them. Set annotator.backend to transformers, or "
            "annotator.folder to an annotator that was trained elsewhere."
        )
    weights = WeightFolder(places.input(layout.ANNOTATOR_WEIGHTS))
    backbone = device.hold(_backbone(weights))
    framing = framing_of(list(islice(_shuffled(train, rng), _MOST_SURVEYED)))
    size = max(1, round(wanted.height * framing.aspect / PATCH)) * PATCH, wanted.height
    photos = (photo for _ in range(2 * wanted.samples) for photo in _shuffled(train, rng))
    scenes = (make_scene(photos.__next__, size, rng) for _ in range(wanted.samples))
    lessons = make_lessons(backbone, scenes, wanted.samples)
    head = fit_head(lessons, wanted.steps, wanted.seed, device.place)
    annotator = TrainedAnnotator(backbone, head, wanted.height, framing)

    scores = {}
    for split in ("validation", "test"):
        held_out = SuppliedLabels(settings.data, places, split)
        if len(_labelled_keys(held_out)):
            own = scores[split] = measure(annotator, islice(_shuffled(held_out, rng), _MOST_SCORED))
            print(
                f"{split}, {own['photos']} photos: PCK {own['pck']:.3f} within "
                f"{PCK_TOLERANCE:.0%} of the height, pixel accuracy {own['pixel_accuracy']:.1%}"
            )
    origin = wanted.model_dump(include={"samples", "steps", "seed"})
    origin |= {"photos": count, "dinov2": weights.origin("dinov2")}
    save_trained(folder, annotator, {"origin": origin, "scores": scores})


def framing_of(photos: Sequence[Labelled]) -> Framing:
    aspect = float(np.median([photo.image.width / photo.image.height for photo in photos]))
    masks = (np.asarray(photo.regions) > 0 for photo in photos)
    people = [Box.around(mask) for mask in masks if mask.any()] or [Box(0, 0, 1, 1)]
    whole = [person for person in people if person.top > 0 and person.bottom < 1] or people
    usual = float(np.median([person.height for person in whole]))
    least = float(np.quantile([person.height for person in people], 0.02))
    # With a margin, since a found outline is less exact than a supplied one.
    return Framing(aspect, usual, 0.9 * least)


def _backbone(weights: WeightFolder) -> Dinov2:
    try:
        return Dinov2(halved(weights("dinov2")))
    except (KeyError, RuntimeError) as error:
        raise UserError(
            "backbones.files.dinov2 is not facebook/dinov2-small's model.safetensors."
        ) from error


def _labelled_keys(supplied: SuppliedLabels) -> np.ndarray:
    return np.flatnonzero(supplied.has_joints & supplied.has_regions)


def _shuffled(supplied: SuppliedLabels, rng: np.random.Generator) -> Iterator[Labelled]:
    for key in rng.permutation(_labelled_keys(supplied)).tolist():
        image = supplied.photos.reduced(key)
        joints, regions = supplied.joints(key), supplied.regions(key)
        assert joints is not None
        assert regions is not None
        reduction = Placement(supplied.photos.original_size(key), image.size, (0, 0), image.size)
        yield Labelled(image, reduction.joints(joints), reduction.labels(regions))
