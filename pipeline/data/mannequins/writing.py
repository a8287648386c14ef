"""Write mannequins in the DeepFashion layout that PATN, CASD and SCA-GAN read."""

import io
from collections.abc import Iterable
from functools import partial
from itertools import cycle, islice, permutations
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.data.images import encode_png
from pipeline.data.mannequins.camera import Shot, shoot
from pipeline.data.mannequins.outfit import random_outfit
from pipeline.data.mannequins.skeleton import View, random_skeleton
from pipeline.data.shards import Spread

# Far apart, so that neither split's outfits depend on the other's size.
FIRST_OUTFIT = {"train": 1, "test": 1_000_000_001}
OUTFITS_PER_JOB = 25
JPEG_QUALITY = 95
LIP_CLASSES = 20
# LIP's colours are PASCAL VOC's: a label's bits are dealt in turn to red, green and blue.
PALETTE = [
    128 * (label >> channel & 1) + 64 * (label >> channel + 3 & 1)
    for label in range(LIP_CLASSES)
    for channel in range(3)
]


class Job(NamedTuple):
    split: str
    outfits: range


class Rows(NamedTuple):
    """Lines of a split's two CSV files."""

    pairs: list[str]
    annotations: list[str]


def write_mannequins(
    folder: files.Location,
    *,
    train_outfits: int,
    test_outfits: int,
    views: int,
    size: tuple[int, int],
    seed: int,
    spread: Spread = map,
) -> None:
    """Write `views` photos of each outfit, of `size` (height, width), with labels and pairs.

    `spread` is a `map` that may run its jobs in other processes, as long as the results come back
    in order. An outfit depends on the seed and its own number alone, so the bytes are the same
    however the work is split.
    """
    jobs = [*_jobs("train", train_outfits), *_jobs("test", test_outfits)]
    work = partial(_draw, views=views, size=size, seed=seed)

    tables = {split: Rows(["from,to"], ["name:keypoints_y:keypoints_x"]) for split in FIRST_OUTFIT}
    for job, (rows, images) in zip(jobs, spread(work, jobs), strict=True):
        for name, content in images.items():
            files.write_bytes(f"{folder}/{name}", content)
        tables[job.split].pairs.extend(rows.pairs)
        tables[job.split].annotations.extend(rows.annotations)
    for split, rows in tables.items():
        for kind, lines in (("pairs", rows.pairs), ("annotation", rows.annotations)):
            path = f"{folder}/fasion-resize-{kind}-{split}.csv"  # PATN's spelling
            files.write_bytes(path, "\n".join([*lines, ""]).encode())


def _jobs(split: str, count: int) -> list[Job]:
    outfits = range(FIRST_OUTFIT[split], FIRST_OUTFIT[split] + count)
    return [Job(split, outfits[i : i + OUTFITS_PER_JOB]) for i in range(0, count, OUTFITS_PER_JOB)]


def _draw(job: Job, views: int, size: tuple[int, int], seed: int) -> tuple[Rows, dict[str, bytes]]:
    rows = Rows([], [])
    images: dict[str, bytes] = {}
    for number in job.outfits:
        rng = np.random.default_rng([seed, number])
        outfit = random_outfit(rng)
        names = []
        for position, view in enumerate(_views(rng, views), start=1):
            name = f"fashionMANNEQUINid{number:010d}_{position}{view}.jpg"
            shot = shoot(rng, random_skeleton(rng, view), outfit, size)
            images |= _encoded(shot, job.split, name)
            x, y = shot.keypoints.T.tolist()
            rows.annotations.append(f"{name}:{y}:{x}")
            names.append(name)
        rows.pairs.extend(f"{source},{target}" for source, target in permutations(names, 2))
    return rows, images


def _views(rng: np.random.Generator, count: int) -> Iterable[View]:
    """The front first, as in a catalogue. The rest are shuffled, so that two views vary too."""
    others: list[View] = ["turned", "side", "back"]
    order: list[View] = ["front", *(others[i] for i in rng.permutation(len(others)))]
    return islice(cycle(order), count)


def _encoded(shot: Shot, split: str, name: str) -> dict[str, bytes]:
    photo = io.BytesIO()
    shot.photo.save(photo, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    parsing = Image.fromarray(shot.parsing)
    parsing.putpalette(PALETTE)
    return {
        f"{split}/{name}": photo.getvalue(),
        f"semantic_merge3/{PurePosixPath(name).stem}.png": encode_png(parsing),
    }
