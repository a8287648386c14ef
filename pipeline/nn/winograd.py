"""A 3×3 convolution in a quarter of the multiplications (Lavin and Gray, 2016).

A 4×4 tile of the result takes 36 products over the channels, where the plain form takes 144. The
transforms before and after them are sparse matrices, which also do the padding. cuDNN has such
forms of its own, and torch on a CPU has none.
"""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

Padding = Literal["constant", "reflect", "edge"]  # as in `np.pad`

TILE, SEEN = 4, 6
PRODUCTS = SEEN**2
# Enough to keep a matrix product busy, and few enough to stay in the processor's cache.
_TILES_A_BAND = 256
# With infinity. At these, the result is within about 1e-6 of the plain form's.
_POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)


def _values(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# Along one axis, a tile's result is _OUTPUT.T @ ((_KERNEL @ kernel) * (_INPUT @ pixels)).
_INPUT, _KERNEL, _OUTPUT = np.linalg.inv(_values(SEEN)).T.round(12), _values(3), _values(TILE)
_KERNELS = torch.from_numpy(np.kron(_KERNEL, _KERNEL)).float()


class _Sparse:
    """`embedding_bag` is a sparse product that is vectorised over the channels."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.columns, self.starts = torch.tensor(matrix.indices), torch.tensor(matrix.indptr[:-1])
        self.values = torch.tensor(matrix.data).float()

    def __matmul__(self, rows: Tensor) -> Tensor:
        return F.embedding_bag(
            self.columns, rows, self.starts, mode="sum", per_sample_weights=self.values
        )


class _Band(NamedTuple):
    """Some rows of tiles, in a batch whose images lie one below another as (pixels, C)."""

    pixels: slice
    transform: _Sparse
    transposed: _Sparse

    def tiles(self, images: Tensor) -> Tensor:
        """(36, tiles, C)."""
        return (self.transform @ images[self.pixels]).view(PRODUCTS, -1, images.shape[1])

    def add(self, tiles: Tensor, images: Tensor) -> None:
        images[self.pixels].add_(self.transposed @ tiles.flatten(0, 1))


def _along(length: int, padding: Padding | None) -> sparse.csr_array:
    """An axis's input transform with its padding or, without one, its output transform."""
    pixels = np.pad(np.eye(length), ((1, 1), (0, 0)), padding) if padding else np.eye(length)
    pixels = np.pad(pixels, ((0, -length % TILE), (0, 0)))
    one = _INPUT if padding else _OUTPUT
    tiles = [one @ pixels[start : start + one.shape[1]] for start in range(0, length, TILE)]
    return sparse.csr_array(np.vstack(tiles))


@lru_cache(maxsize=256)
def _bands(count: int, height: int, width: int, padding: Padding | None) -> list[_Band]:
    down = sparse.block_diag([_along(height, padding)] * count, "csr")
    across = _along(width, padding)
    # With a power of two, most bands are alike, and share their matrices.
    step = SEEN << (_TILES_A_BAND * TILE // width // 2).bit_length()
    bands, known = [], {}
    for start in range(0, down.shape[0], step):
        rows = down[start : start + step]
        top, bottom = int(rows.indices.min()), int(rows.indices.max()) + 1
        rows = rows[:, top:bottom]
        if (key := rows.toarray().tobytes()) not in known:
            matrix = sparse.kron(rows, across, "csr")
            order = np.arange(matrix.shape[0]).reshape(-1, SEEN, across.shape[0] // SEEN, SEEN)
            matrix = matrix[order.transpose(1, 3, 0, 2).flatten()]
            known[key] = _Sparse(matrix), _Sparse(matrix.T.tocsr())
        bands.append(_Band(slice(top * width, bottom * width), *known[key]))
    return bands


def _pixels(x: Tensor) -> Tensor:
    return x.detach().permute(0, 2, 3, 1).flatten(0, 2).contiguous()


def _blank(like: Tensor, channels: int) -> Tensor:
    shape = len(like), channels, *like.shape[2:]
    return torch.empty(shape, dtype=like.dtype, memory_format=torch.channels_last)


def _matrices(weight: Tensor) -> Tensor:
    """(K, C, 3, 3) to (36, K, C)."""
    return (_KERNELS @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, *weight.shape[:2])


class Winograd(torch.autograd.Function):
    """For fp32 on a CPU. The result has the input's size, and is channels-last."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, padding: Padding
    ) -> Tensor:
        context.save_for_backward(x if context.needs_input_grad[1] else None, weight)
        context.bands = [_bands(len(x), *x.shape[2:], side) for side in (padding, None)]
        y = _blank(x, len(weight))
        inputs, outputs, matrices = _pixels(x), _pixels(y), _matrices(weight).mT
        outputs[:] = 0 if bias is None else bias
        for before, after in zip(*context.bands, strict=True):
            after.add(before.tiles(inputs) @ matrices, outputs)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, of_y: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        wants_x, wants_weight, wants_bias, _ = context.needs_input_grad
        of_x = of_weight = None
        outputs = _pixels(of_y)
        if wants_x:
            of_x, matrices = _blank(of_y, weight.shape[1]).zero_(), _matrices(weight)
        if wants_weight:
            inputs, of_matrices = _pixels(x), weight.new_zeros(PRODUCTS, *weight.shape[:2])
        for before, after in zip(*context.bands, strict=True):
            tiles = after.tiles(outputs)
            if of_x is not None:
                before.add(tiles @ matrices, _pixels(of_x))
            if wants_weight:
                of_matrices.baddbmm_(tiles.mT, before.tiles(inputs))
        if wants_weight:
            of_weight = _KERNELS.T @ of_matrices.flatten(1)
            of_weight = of_weight.view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
        return of_x, of_weight, outputs.sum(0) if wants_bias else None, None
