"""Generated photos with their predicted parsing, as training data for a human parser."""

import csv
import io
from functools import cache, lru_cache, partial

import numpy as np

from pipeline import files
from pipeline.body import REGIONS
from pipeline.data.provenance import DESCRIPTION
from pipeline.errors import UserError
from pipeline.inference.inputs import files_of
from pipeline.inference.model import Job, Model
from pipeline.inference.outfits import Outfit
from pipeline.inference.poses import is_keypoints
from pipeline.inference.subjects import Skeleton, Subject, joints_for, noted
from pipeline.progress import with_progress

# Photos whose pixels are kept. Beyond that, one that gave a pose is annotated again as a source.
_REMEMBERED = 128


def export_pairs(
    model: Model,
    sources: files.Location,
    out: files.Location,
    poses: files.Location | None = None,
    each: int = 4,
    seed: int = 0,
) -> int:
    """Draws every photo in `sources` in `each` poses from `poses`, or else from the other sources.

    Returns the number of pairs. A photo or a pose that cannot be used is named and left out.
    """
    if model.blueprint.edges:
        raise UserError(f"{model.title} predicts no parsing map. Use a CASD model.")
    if files.is_file(out) or (files.is_folder(out) and files.tree(out)):
        raise UserError(f"{out} already exists. Choose another name, or delete it.")
    photos = [photo for photo in files_of(sources) if not is_keypoints(photo)]
    candidates, random = files_of(poses or sources), np.random.default_rng(seed)
    model.finder.annotator(str(sources), ["parsing"])
    rows: list[tuple[str, ...]] = []

    @cache
    def pose_in(file: str) -> Skeleton | str | None:
        if is_keypoints(file):
            return file
        return subject.skeleton() if (subject := person(file)) else None

    person = lru_cache(_REMEMBERED)(partial(_person, model))
    for photo in with_progress(photos, "drawing", len(photos), "photo"):
        if not (subject := person(photo)):
            continue
        drawn = random.choice(len(candidates), min(each + 1, len(candidates)), replace=False)
        others = [candidates[n] for n in drawn if candidates[n] != photo][:each]
        jobs = {file: job for file in others if (job := _job(subject, pose_in(file)))}
        for file, result in zip(jobs, model.draw(jobs.values(), seed), strict=True):
            image, parsing = (f"{kind}/{len(rows):06d}.png" for kind in ("images", "parsing"))
            result.save(f"{out}/{image}", f"{out}/{parsing}")
            rows.append((image, parsing, photo, file))
    if not rows:
        raise UserError(f"{sources} gives no pair: that takes a photo of a person, and a new pose.")
    _write_index(out, rows, model.name)
    return len(rows)


def _person(model: Model, photo: str) -> Subject | None:
    try:
        subject = model.finder.subject(photo, ["pose", "parsing"])
        subject.skeleton()
    except UserError as error:
        noted(f"Left out: {error}")
        return None
    return subject


def _job(subject: Subject, pose: Skeleton | str | None) -> Job | None:
    try:
        return Job(Outfit(subject), *joints_for(subject, pose)) if pose else None
    except UserError as error:
        noted(f"Left out for {subject.name}: {error}")
        return None


def _write_index(out: files.Location, rows: list[tuple[str, ...]], model: str) -> None:
    text = io.StringIO()
    # A path from the root cannot pass for a formula in a spreadsheet.
    rooted = [(*row[:2], *map(files.absolute, row[2:])) for row in rows]
    csv.writer(text).writerows([("image", "parsing", "source", "pose"), *rooted])
    files.write_bytes(f"{out}/pairs.csv", text.getvalue().encode())
    about = {"description": DESCRIPTION, "model": model, "labels": dict(enumerate(REGIONS))}
    files.write_json(f"{out}/about.json", about)
