"""How well found joints and regions agree with known ones."""

from collections.abc import Iterable
from itertools import batched

import numpy as np
from PIL import Image

from pipeline.annotation.interface import Annotator
from pipeline.annotation.scenes import Labelled

# A joint is correct within this share of the image's height.
PCK_TOLERANCE = 0.1


def hits(found: np.ndarray, known: np.ndarray, height: int) -> np.ndarray:
    """For each joint that is known, whether it was found. One left out as unsure is a miss."""
    distances = np.linalg.norm(found - known, axis=-1)[np.isfinite(known).all(axis=-1)]
    return distances <= PCK_TOLERANCE * height


def measure(annotator: Annotator, photos: Iterable[Labelled]) -> dict[str, float]:
    """Joints and pixels are pooled over the photos."""
    joints, added, pixels = [], [], []
    for group in batched(photos, 16, strict=False):
        annotations = annotator.annotate([photo.image for photo in group])
        for photo, seen in zip(group, annotations, strict=True):
            joints += hits(seen.joints, photo.joints, photo.image.height).tolist()
            added += np.isnan(photo.joints[np.isfinite(seen.joints[:, 0]), 0]).tolist()
            regions = seen.regions.resize(photo.regions.size, Image.Resampling.NEAREST)
            same = np.asarray(regions) == np.asarray(photo.regions)
            pixels.append((same.sum(), same.size))
    right, total = np.sum(pixels, axis=0)
    return {
        "photos": len(pixels),
        "pck": float(np.mean(joints)),
        # Of the joints given, the share that the labels lack: guessing would raise PCK, and this.
        "extra_joints": sum(added) / max(1, len(added)),
        "pixel_accuracy": float(right / total),
    }
