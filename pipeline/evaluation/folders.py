"""Scores a folder of results against a folder of real photos."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from pipeline import files
from pipeline.data.images import read_photo
from pipeline.errors import UserError
from pipeline.evaluation.protocols import REFERENCE_METRICS, Protocol
from pipeline.evaluation.references import cached_reference
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import Score, summarise
from pipeline.evaluation.tally import Tally
from pipeline.nn.device import choose_device
from pipeline.nn.weights import WeightFolder
from pipeline.progress import progress_bar, with_progress

# LPIPS holds about 500 bytes for each real pixel in a batch, so large photos come in small ones.
_BATCH_PIXELS = 16 * 256 * 176
_BATCH_IMAGES = 16
_READERS = 4


def score_files(
    pairs: Sequence[tuple[Path, Path]],
    reference: Sequence[Path],
    protocol: Protocol,
    metrics: Collection[str],
    weights: WeightFolder,
) -> dict[str, Score]:
    """Score results against their targets and, for FID and KID, against `reference`."""
    scorer = Scorer(protocol, metrics, weights, choose_device().place)
    tally = _tally(scorer, pairs, partial(_read_pair, protocol=protocol), "Scoring")
    real = None
    if not REFERENCE_METRICS.isdisjoint(metrics):
        hashes = with_progress(map(files.sha256, reference), "Hashing", len(reference), "image")
        real = cached_reference(
            files.fingerprint(list(hashes)),
            protocol,
            metrics,
            weights,
            lambda: _tally(scorer, reference, lambda file: [_read(file)], "Reference set"),
        )
    return summarise(tally, real, protocol, metrics, weights)


def _tally[Item](
    scorer: Scorer, items: Sequence[Item], read: Callable[[Item], list[Image.Image]], label: str
) -> Tally:
    """`read` gives an item's image and then, if it has one, its target."""
    total, done = Tally(), 0
    with progress_bar(label, len(items), unit="image") as bar:
        for batch in _batches(_read_ahead(read, items)):
            images, *targets = zip(*batch, strict=True)
            ids = range(done, done + len(batch))
            total += scorer.tally(images, targets[0] if targets else None, ids)
            done += len(batch)
            bar.update(len(batch))
    return total


def _read(file: Path) -> Image.Image:
    try:
        return read_photo(file)
    except UserError as error:
        raise UserError(f"{str(error).rstrip('.')}. Replace the file or remove it.") from error


def _read_pair(pair: tuple[Path, Path], protocol: Protocol) -> list[Image.Image]:
    result, target = map(_read, pair)
    sizes = (
        f"{pair[0]} is {result.height} high and {result.width} wide, but its target {pair[1]} is "
        f"{target.height} high and {target.width} wide"
    )
    # The authors' test scripts save inputs and result side by side, which resizing would hide.
    if result.width / result.height > 2 * target.width / target.height:
        raise UserError(f"{sizes}. If it is a strip of several images, crop the result out of it.")
    if protocol.size is None and result.size != target.size:
        raise UserError(
            f"{sizes}. The {protocol.name} protocol resizes nothing: save both at one size, or "
            "choose a --protocol that fixes the size."
        )
    return [result, target]


def _read_ahead[Item](
    read: Callable[[Item], list[Image.Image]], items: Sequence[Item]
) -> Iterator[list[Image.Image]]:
    """Decode the next batch in other threads: that takes as long as SSIM does."""
    with ThreadPoolExecutor(_READERS) as pool:
        yield from pool.map(read, items, buffersize=_BATCH_IMAGES)


def _batches(rows: Iterator[list[Image.Image]]) -> Iterator[list[list[Image.Image]]]:
    batch, pixels = [], 0
    for row in rows:
        batch.append(row)
        pixels += max(image.width * image.height for image in row)
        if pixels >= _BATCH_PIXELS or len(batch) == _BATCH_IMAGES:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch
