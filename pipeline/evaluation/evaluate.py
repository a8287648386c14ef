"""Scores both models and both baselines on the test pairs, and writes what the report shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from pipeline import files
from pipeline.config import layout
from pipeline.data.provenance import generated_png
from pipeline.data.shards import PHOTOS, Spread, data_hash, read_manifest, read_pairs, write_table
from pipeline.data.stored import StoredPhotos
from pipeline.evaluation.cases import COLUMNS, extremes
from pipeline.evaluation.exam import Exam, Examiner, Marks, examiner, swaps
from pipeline.evaluation.grids import grid, pair_rows, spaced
from pipeline.evaluation.pose_accuracy import PCK
from pipeline.evaluation.protocols import REFERENCE_METRICS
from pipeline.evaluation.references import cached_reference
from pipeline.evaluation.scores import Score, summarise
from pipeline.evaluation.tally import Tally
from pipeline.models.casd.generator import CasdGenerator
from pipeline.models.folder import read_config
from pipeline.progress import with_progress

# Pairs or photos in one call to a worker.
PART = 64
# Validation is carved from the data set's training photos, which the papers' FID takes whole.
TRAINING_SPLITS = ("train", "validation")


def evaluate(exam: Exam, places: layout.Places, spread: Spread = map) -> None:
    folder, over = places.output(layout.EVALUATION), partial(_over, spread)
    # On a cluster this process may have no GPU. It only draws the grids.
    local = examiner(exam if spread is map else replace(exam, device="cpu"))
    count = len(StoredPhotos(exam.data, "train"))
    total = sum(over("mean image", partial(_pixel_sum, exam), _parts(count, 16 * PART)))
    mean_image = Image.fromarray(np.round(total / count).astype(np.uint8))
    reference = _reference(exam, spread)

    marks = Marks()
    for part in over("test pairs", partial(_mark, exam, mean_image), _parts(len(local.keys), PART)):
        marks.add(part)
        for name, content in part.images.items():
            files.write_bytes(f"{folder}/images/{name}", content)
    scores = _scores(exam, marks, reference)
    values = {system: {k: s.value for k, s in own.items()} for system, own in scores.items()}
    files.write_json(places.output(layout.METRICS), values)
    files.write_json(f"{folder}/scores.json", _details(exam, scores))
    pairs = _pair_table(local, marks)
    write_table(f"{folder}/pairs.parquet", pairs)
    _write_grids(local, pairs.to_pylist(), folder)
    for system, own in values.items():
        shown = (f"{name} {own[name]:.3f}" for name in (*exam.settings.metrics, PCK) if name in own)
        print(f"{system:12} {', '.join(shown)}")
    if skipped := read_manifest(exam.data, PHOTOS)["counts"]["test"].get("skipped"):
        print(f"These scores leave out {skipped} skipped test pairs; see the shard stage's log.")


def score_models(exam: Exam, spread: Spread = map) -> dict[str, dict[str, Score]]:
    """Pose transfer alone, for any number of models. Each worker holds one at a time."""
    reference, scores = _reference(replace(exam, models=()), spread), {}
    parts = _parts(len(read_pairs(exam.data, "test")), PART)
    jobs = [(replace(exam, models=(model,)), rows) for model in exam.models for rows in parts]
    tallies = _over(spread, "test pairs", _tally, jobs)
    for name, _ in exam.models:
        tally = sum(islice(tallies, len(parts)), Tally())
        metrics = *exam.settings.metrics, PCK
        scores[name] = summarise(tally, reference, exam.protocol, metrics, exam.weights)
    list(tallies)  # ends the bar
    return scores


def _tally(job: tuple[Exam, range]) -> Tally:
    exam, rows = job
    return examiner(exam).tally(exam.models[0][0], rows)


def _over(
    spread: Spread, label: str, function: Callable[[Any], Any], parts: Sequence[Any]
) -> Iterator[Any]:
    return with_progress(spread(function, parts), label, len(parts), "part")


def _parts(count: int, size: int) -> list[range]:
    return [range(start, min(count, start + size)) for start in range(0, count, size)]


def _pixel_sum(exam: Exam, keys: range) -> np.ndarray:
    photos = StoredPhotos(exam.data, "train")
    images = (np.asarray(exam.framed(photos.image(key))) for key in keys)
    return sum(images, np.zeros((*exam.size, 3), np.int64))


def _mark(exam: Exam, mean_image: Image.Image, rows: range) -> Marks:
    return examiner(exam).mark(rows, mean_image)


def _real_tally(exam: Exam, part: tuple[str, Sequence[int], int]) -> Tally:
    split, keys, first_id = part
    return examiner(exam).real_tally(StoredPhotos(exam.data, split), keys, first_id)


def _reference(exam: Exam, spread: Spread) -> Tally:
    """The real set that FID and KID compare with."""
    keys: dict[str, Sequence[int]] = {"test": read_pairs(exam.data, "test")[:, 1].tolist()}
    if exam.protocol.reference == "train":
        keys = {split: range(len(StoredPhotos(exam.data, split))) for split in TRAINING_SPLITS}
    parts, first_id = [], 0
    for split, own in keys.items():
        parts += [
            (split, own[p.start : p.stop], first_id + p.start) for p in _parts(len(own), PART)
        ]
        first_id += len(own)
    return cached_reference(
        files.fingerprint([exam.size, [data_hash(exam.data, [PHOTOS], split) for split in keys]]),
        exam.protocol,
        REFERENCE_METRICS.intersection(exam.settings.metrics),
        exam.weights,
        lambda: sum(_over(spread, "real photos", partial(_real_tally, exam), parts), Tally()),
    )


def _scores(exam: Exam, marks: Marks, reference: Tally) -> dict[str, dict[str, Score]]:
    scores: dict[str, dict[str, Score]] = {model: {} for model in layout.FINAL_MODELS}
    for (system, variant), tally in marks.tallies.items():
        metrics = ("lpips_vgg", "fid") if variant else (*exam.settings.metrics, PCK)
        found = summarise(tally, reference, exam.protocol, metrics, exam.weights)
        suffix = f"_{variant}" if variant else ""
        scores.setdefault(system, {}).update({name + suffix: found[name] for name in found})
    pairs = len(read_pairs(exam.data, "test"))
    for region, iou in (marks.regions.iou() | {"mean": marks.regions.mean_iou() or 0}).items():
        scores["casd"][f"iou_{region}"] = Score(value=iou, count=pairs, protocol=exam.protocol.name)
    return scores


def _details(exam: Exam, scores: dict[str, dict[str, Score]]) -> dict[str, Any]:
    models = {name: read_config(folder) for name, folder in exam.models}
    return {
        "protocol": exam.protocol.name,
        "size": exam.size,
        "counts": read_manifest(exam.data, PHOTOS)["counts"],
        "data_hash": data_hash(exam.data, [PHOTOS], "test"),
        "models": {
            name: {"size": own.inputs.size, "source_attention": own.has_source_attention, **origin}
            for name, (own, origin) in models.items()
        },
        "scores": {
            system: {k: asdict(s) for k, s in own.items()} for system, own in scores.items()
        },
    }


def _pair_table(local: Examiner, marks: Marks) -> pa.Table:
    columns = {
        side: [local.photos.name(key) for key in keys]
        for side, keys in zip(("source", "target"), local.keys.T, strict=True)
    } | {
        f"{system}/{metric}": [values.get(row) for row in range(len(local.keys))]
        for (system, variant), tally in marks.tallies.items()
        for metric, values in tally.per_image.items()
        if not variant
    }
    return pa.table({"row": range(len(local.keys)), **columns})


def _write_grids(local: Examiner, pairs: list[dict[str, Any]], folder: str) -> None:
    examples = spaced(len(local.keys), COLUMNS)
    for model, generator in local.generators.items():
        choices = {"examples": examples}
        if found := extremes(pairs, model):
            choices["best"] = [pair["row"] for pair in found.best]
            choices["worst"] = [pair["row"] for pair in found.worst]
        sheets = {}
        for kind, rows in choices.items():
            batch = local.batch(model, rows)
            sheets[kind] = pair_rows(generator, batch, generator(batch))
        if isinstance(generator, CasdGenerator) and local.exam.settings.swaps:
            batch, others = (
                local.batch(model, rows) for rows in (examples, local.strangers[examples].tolist())
            )
            images = {"source": batch.source.photo(), "reference": others.source.photo()}
            images |= {part: swapped.image for part, swapped in swaps(generator, batch, others)}
            sheets["swaps"] = {label: generator.shown(image) for label, image in images.items()}
        for kind, sheet in sheets.items():
            files.write_bytes(f"{folder}/{model}_{kind}.png", generated_png(grid(sheet), model))
