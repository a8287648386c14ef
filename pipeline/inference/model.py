"""A trained model that takes photos and poses. The commands, the server and the studio use it."""

import posixpath
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pipeline import files
from pipeline.annotation.folder import holds_annotator, load_annotator
from pipeline.config.networks import TITLES, Blueprint
from pipeline.data.edges import xdog
from pipeline.data.geometry import Placement, place
from pipeline.data.people import Person, make_batch, placed_person, stack
from pipeline.data.reading.keypoints import no_joints
from pipeline.errors import UserError
from pipeline.inference.inputs import Picture
from pipeline.inference.motion import read_motion
from pipeline.inference.outfits import Outfit, check_parts
from pipeline.inference.poses import Keypoints
from pipeline.inference.result import Result, as_source
from pipeline.inference.subjects import Finder, Label, Pose, Subject, Trace, joints_for, noted
from pipeline.inference.video import Animation
from pipeline.models.base import Generator
from pipeline.models.casd.generator import CasdGenerator
from pipeline.models.casd.try_on import Dress, Lender
from pipeline.models.folder import load_model, read_config
from pipeline.nn.device import Device, choose_device

type Source = Picture | Subject | Outfit

# The photos that one call keeps annotated and encoded, in case they come again.
_REMEMBERED = 64


class Encoded(NamedTuple):
    placement: Placement  # from the subject's image to the model's size
    person: Person
    code: Tensor


class Job(NamedTuple):
    outfit: Outfit
    joints: np.ndarray  # in the pixels of its subject's image
    trace: Trace = Trace()


@dataclass(frozen=True, eq=False)
class Model:
    """A photo is a PIL image or a path.

    A pose is a photo too, or joints in the source's pixels: a keypoint file, or an (18, 2) array
    of x and y with NaN where one is missing.
    """

    generator: Generator
    device: Device
    finder: Finder
    name: str  # as generated files give it
    _encoded: WeakKeyDictionary[Subject, Encoded] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def load(
        cls,
        folder: files.Location,
        annotator: files.Location | None = None,
        precision: str = "auto",
    ) -> Model:
        if precision not in ("auto", "bf16", "fp32"):
            raise UserError(f"The precision is auto, bf16 or fp32, not {precision!r}.")
        blueprint, origin = read_config(folder)
        if origin.get("trained") is False:
            noted(f"{folder} has not been trained: its run had 0 steps.")
        device = choose_device(precision=precision)
        annotator = annotator or _annotator_beside(folder)
        finder = Finder(partial(load_annotator, annotator) if annotator else None)
        name = f"{blueprint.model}, run {origin['run']}" if "run" in origin else blueprint.model
        return cls(device.freeze(load_model(folder)), device, finder, name)

    @property
    def blueprint(self) -> Blueprint:
        return self.generator.blueprint

    @property
    def title(self) -> str:
        return TITLES[self.blueprint.model]

    def person(
        self,
        photo: Picture,
        pose: Keypoints | None = None,
        parsing: Picture | None = None,
        labels: str | None = None,
    ) -> Subject:
        """A photo with any labels of its own. It is annotated and encoded once for all its uses."""
        return self.finder.subject(photo, self._needs, pose, parsing, labels)

    def dress(
        self, source: Picture | Subject, blend: float = 1, **parts: Picture | Subject
    ) -> Outfit:
        """The source with the `upper`, `lower` or `head` of other photos, to use as a source."""
        self.check_try_on(list(parts))
        find = _remembering(self._subject)
        return Outfit(find(source), {part: find(photo) for part, photo in parts.items()}, blend)

    def check_try_on(self, parts: list[str]) -> None:
        if not self.blueprint.casd:
            raise UserError(
                f"{self.title} cannot try on clothes: it keeps one style for the whole person. "
                "Use a CASD model."
            )
        check_parts(parts)

    def transfer(self, source: Source, pose: Pose | None, seed: int = 0) -> Result:
        """With no pose, the source keeps its own."""
        return next(self.transfer_all([(source, pose)], seed))

    def try_on(
        self,
        source: Picture | Subject,
        pose: Pose | None = None,
        blend: float = 1,
        **parts: Picture | Subject,
    ) -> Result:
        return self.transfer(self.dress(source, blend, **parts), pose)

    def transfer_all(
        self, pairs: Iterable[tuple[Source, Pose | None]], seed: int = 0
    ) -> Iterator[Result]:
        """Each (source, pose) in turn, drawn in batches. There may be any number of them."""
        dressed = _remembering(self._outfit)
        posed = _remembering(self.finder.posed)

        def job(source: Source, pose: Pose | None) -> Job:
            outfit = dressed(source)
            subject = outfit.subject
            return Job(outfit, *joints_for(subject, posed(subject if pose is None else pose)))

        return self.draw((job(*pair) for pair in pairs), seed)

    def animate(
        self,
        source: Source,
        poses: files.Location | Sequence[Pose],
        seed: int = 0,
        fps: float | None = None,
        smooth: bool = True,
    ) -> Animation:
        """`poses` is a video, a folder or a list. Every frame has the same noise."""
        outfit = self._outfit(source)
        track, fps, trace = read_motion(poses, self.finder, outfit.subject, fps, smooth)
        jobs = [Job(outfit, joints) for joints in track]
        draw = partial(self.draw, jobs, seed)
        return Animation(self.name, outfit.trace | trace, len(jobs), fps, draw)

    def draw(self, jobs: Iterable[Job], seed: int = 0) -> Iterator[Result]:
        if seed < 0:
            raise UserError(f"The seed must be 0 or more, not {seed}.")
        # A full-size picture keeps a CPU busy by itself.
        pixels = 2**16 if self.device.place.type == "cpu" else 2**20
        size = int(np.clip(pixels // np.prod(self.blueprint.inputs.size), 1, 16))
        for _, alike in groupby(jobs, lambda job: (list(job.outfit.worn), job.outfit.blend)):
            for group in batched(alike, size, strict=False):
                yield from self._draw(group, seed)

    @torch.no_grad()
    def _draw(self, jobs: Sequence[Job], seed: int) -> list[Result]:
        outfits, poses, _ = zip(*jobs, strict=True)
        placements, people, _ = zip(*(self._encode(one.subject) for one in outfits), strict=True)
        targets = [
            person._replace(joints=placement.joints(joints))
            for person, placement, joints in zip(people, placements, poses, strict=True)
        ]
        batch = make_batch(people, targets, [[seed]] * len(jobs)).to(self.device.place)
        distinct = outfits if len(set(outfits)) > 1 else outfits[:1]
        code = torch.cat([self._encode(one.subject).code for one in distinct])
        lenders = {
            part: self._lender([one.worn[part] for one in outfits]) for part in outfits[0].worn
        }
        with self.device.autocast():
            if lenders:
                assert isinstance(self.generator, CasdGenerator)
                generated = self.generator.draw(code, batch, Dress(lenders, outfits[0].blend))
            else:
                generated = self.generator.draw(code, batch)
        drawn = {"image": self.generator.shown(generated.image)}
        drawn |= self.generator.by_products(generated)
        return [
            Result(
                self.name,
                outfit.trace | trace,
                **{
                    key: as_source(own[n], placements[n], outfit.subject)
                    for key, own in drawn.items()
                },
            )
            for n, (outfit, _, trace) in enumerate(jobs)
        ]

    def _lender(self, subjects: Sequence[Subject]) -> Lender:
        _, people, codes = zip(*map(self._encode, subjects), strict=True)
        return Lender(stack(people).to(self.device.place), torch.cat(codes))

    def _encode(self, subject: Subject) -> Encoded:
        if subject not in self._encoded:
            inputs, edges = self.blueprint.inputs, self.blueprint.edges
            placement = place(subject.image.size, inputs.size, inputs.fit)
            joints = no_joints() if subject.joints is None else subject.joints
            regions = None if edges else subject.regions
            person = placed_person(placement, subject.image, joints, regions, "regions")
            if edges:
                person = person.with_edges(xdog(Image.fromarray(person.image), edges))
            with self.device.autocast():
                code = self.generator.encode(stack([person]).to(self.device.place))
            self._encoded[subject] = Encoded(placement, person, code)
        return self._encoded[subject]

    @property
    def _needs(self) -> list[Label]:
        own = self.blueprint
        needed: dict[Label, bool] = {"pose": own.has_pctnet or own.has_source_attention}
        needed["parsing"] = not own.edges
        return [label for label, is_needed in needed.items() if is_needed]

    def _subject(self, photo: Picture | Subject) -> Subject:
        if isinstance(photo, Subject):
            return self.finder.completed(photo, self._needs)
        return self.person(photo)

    def _outfit(self, source: Source) -> Outfit:
        if not isinstance(source, Outfit):
            return Outfit(self._subject(source))
        if source.worn:
            self.check_try_on(list(source.worn))
        return source


def _annotator_beside(folder: files.Location) -> str | None:
    beside = f"{posixpath.dirname(files.absolute(folder))}/annotator"
    return beside if holds_annotator(beside) else None


def _remembering[Given, Made](make: Callable[[Given], Made]) -> Callable[[Given], Made]:
    """Like `lru_cache`, for images and arrays too, which have no hash."""
    kept: dict[tuple[object, ...], tuple[Given, Made]] = {}

    def remembered(given: Given) -> Made:
        # One image object may show one frame after another. Keeping it keeps its id its own.
        pixels = hash(given.tobytes()) if isinstance(given, Image.Image) else None
        key = given if isinstance(given, Hashable) else id(given), pixels
        kept[key] = kept.pop(key) if key in kept else (given, make(given))
        if len(kept) > _REMEMBERED:
            del kept[next(iter(kept))]
        return kept[key][1]

    return remembered
