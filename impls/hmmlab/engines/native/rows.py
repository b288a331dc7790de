"""From a pass's padded rows of posteriors to what the caller wants of them."""

import functools
from collections.abc import Callable

import numpy as np

from hmmlab.arrays import Indices, Matrix, OutMatrix, OutStridedMatrix, StridedIndices, Vector
from hmmlab.engines.native.simd import element, full, load, row_sum, size, store
from hmmlab.jit import helper, kernel


@helper
def normalise_rows(rows: Matrix, out: OutStridedMatrix, zero: object) -> None:
    """The unpadded rows, each divided by its sum. `out` has no gaps; `zero` is a panel of the width to work in."""
    width, count = size(zero)[0], out.shape[1]
    for n in range(len(out)):
        t, total = n if out.strides[0] > 0 else len(out) - 1 - n, zero
        for column in range(0, rows.shape[1], width):
            total += load(rows, t, column, zero)
        inverse = 1 / element(row_sum(total), 0)
        # Going up through memory, the padding may spill into rows that are still to be written.
        if out.strides[1] == 8 and (len(out) - n) * count >= rows.shape[1]:
            for column in range(0, rows.shape[1], width):
                store(out, t, column, load(rows, t, column, zero) * inverse)
        else:
            for i in range(count):
                out[np.uintp(t), i] = rows[np.uintp(t), i] * inverse


@functools.cache
def normaliser(width: int) -> Callable[..., None]:
    def normalise(rows: Matrix, out: OutStridedMatrix) -> None:
        normalise_rows(rows, out, full(0.0, 0, width))

    return kernel(normalise)


@helper
def tally(
    posterior: Matrix,
    index: StridedIndices,
    offsets: Indices,
    by_sequence: Vector,
    counts: OutMatrix,
    symbols: OutMatrix,
    zero: object,
) -> None:
    """Add up posteriors: of first and last steps in `counts[-2]` and `counts[-1]`, and by symbol in `symbols`."""
    for n in range(len(offsets) - 1):
        weight = by_sequence[n] if len(by_sequence) else 1.0
        for i in range(counts.shape[1]):
            counts[-2, i] += weight * posterior[offsets[n], i]
            counts[-1, i] += weight * posterior[offsets[n + 1] - 1, i]
        for t in range(offsets[n], min(offsets[n + 1], len(index))):
            symbol = index[np.uintp(t)]
            for column in range(0, symbols.shape[1], size(zero)[0]):
                added = load(symbols, symbol, column, zero) + load(posterior, t, column, zero) * weight
                store(symbols, symbol, column, added)
