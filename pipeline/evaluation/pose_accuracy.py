"""PCK: whether an annotator finds a result's joints where the target has them."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pipeline.annotation.accuracy import hits
from pipeline.annotation.interface import Annotator
from pipeline.data.geometry import at_height
from pipeline.data.shards import POSE, Layer
from pipeline.data.stored import StoredPhotos
from pipeline.evaluation.tally import Tally

PCK = "pck"


class PoseJudge:
    def __init__(self, annotator: Annotator, data: str) -> None:
        self.annotator = annotator
        self.photos, self.poses = StoredPhotos(data, "test"), Layer(data, POSE, "test")
        # By a picture's hash: the baselines give the same few again and again.
        self._found: dict[bytes, np.ndarray] = {}

    def tally(self, results: Sequence[Image.Image], keys: np.ndarray, ids: Sequence[int]) -> Tally:
        """`keys` are the targets'. A target with no joints gives no score."""
        sizes = [self.photos.original_size(key) for key in keys]
        # A protocol may have stretched the results, and an annotator knows people unstretched.
        pictures = [r.resize(at_height(s, r.height)) for r, s in zip(results, sizes, strict=True)]
        marks = [hashlib.sha256(picture.tobytes()).digest() for picture in pictures]
        new = {m: p for m, p in zip(marks, pictures, strict=True) if m not in self._found}
        for mark, seen in zip(new, self.annotator.annotate(list(new.values())), strict=True):
            self._found[mark] = (seen.joints + 0.5) / new[mark].size
        scores = {}
        for pair, key, size, mark in zip(ids, keys, sizes, marks, strict=True):
            known = np.array(json.loads(self.poses.read(key)), np.float32)
            if len(right := hits(self._found[mark] * size - 0.5, known, size[1])):
                scores[pair] = float(right.mean())
        return Tally({PCK: scores})
