"""Which pairs a step trains on: a pure function of the seed and the step."""

from functools import lru_cache

import numpy as np

from pipeline.errors import UserError


class Sampler:
    """An endless order of pairs, in passes that each hold every pair once.

    A pass shuffles the shards, then mixes pairs within a moving window of them, so that only about
    `window` shards are in use at a time.
    """

    def __init__(self, shard_of_pair: np.ndarray, seed: int, window: int) -> None:
        self.shard_of_pair, self.seed, self.window = shard_of_pair, seed, window
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, int, int]]:
        return Sampler, (self.shard_of_pair, self.seed, self.window)

    def pairs(self, positions: range) -> list[int]:
        places = (divmod(position, len(self.shard_of_pair)) for position in positions)
        return [int(self._order(number)[index]) for number, index in places]

    def _shuffle(self, number: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, number])
        turn_of_shard = random.permutation(self.shard_of_pair.max() + 1)
        delay = random.uniform(0, self.window, len(self.shard_of_pair))
        return np.argsort(turn_of_shard[self.shard_of_pair] + delay)


def share(batch: int, rank: int, workers: int) -> range:
    """A worker's places in the global batch."""
    if workers > batch:
        raise UserError(
            f"{workers} workers cannot share a batch of {batch} pairs. "
            "Lower compute.workers or raise training.batch."
        )
    return range(batch * rank // workers, batch * (rank + 1) // workers)
