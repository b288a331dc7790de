"""Expected transition counts from a scaled pass, as one matrix product."""

from typing import Any

import numpy as np

from hmmlab.arrays import Cube, IndexCube, Indices, Matrix, OutMatrix, Vector
from hmmlab.engines.native.simd import load, size, spread, store
from hmmlab.engines.native.tiles import add_untiled
from hmmlab.jit import helper

CHUNK = 128
"""Steps whose rows stay in cache while every transition is counted over them."""


@helper
def count_moves(
    edges: IndexCube,
    weights: Cube,
    way: int,
    offsets: Indices,
    by_sequence: Vector,
    alpha: Matrix,
    ratio: OutMatrix,
    sums: OutMatrix,
    counts: OutMatrix,
    zero: Any,
) -> None:
    """counts[i, j] += A[i, j] times the sum over t of alpha[t - 1, i] ratio[t, j], a panel like `zero` at a time."""
    bounds, sources, width, part = edges[way, 0], edges[way, 1], weights.shape[2], size(zero)[0]
    for n in range(len(by_sequence)):
        for t in range(offsets[n], offsets[n + 1]):
            for column in range(0, ratio.shape[1], part):
                store(ratio, t, column, load(ratio, t, column, zero) * by_sequence[n])
    for begin in range(1, max(len(ratio), 2), CHUNK):
        for tile in range(ratio.shape[1] // width):
            stop = bounds[tile + 1]
            for column in range(0, width, part):
                for e in range(bounds[tile], stop, 4):
                    # Four sources share each load. Tiles hold pairs, so at worst a pair is done twice.
                    f = min(e + 2, stop - 2)
                    entries, states = (e, e + 1, f, f + 1), (sources[e], sources[e + 1], sources[f], sources[f + 1])
                    total = spread(alpha, 0, states) * zero
                    for t in range(begin, min(begin + CHUNK, len(ratio))):
                        total += spread(alpha, t - 1, states) * load(ratio, t, tile * width + column, zero)
                    total = total * load(weights[np.uintp(way)], entries, column, zero)
                    store(sums, entries, column, total + load(sums, entries, column, zero) if begin > 1 else total)
    add_untiled(edges, way, sums, counts)
