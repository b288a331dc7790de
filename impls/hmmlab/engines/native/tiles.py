"""The transition matrix as the kernels read it, dense or sparse alike.

Columns are cut into tiles of equal width. A tile lists only the source states that lead into it, so a
step costs by the edges that exist. Tile n owns entries `bounds[n]` to `bounds[n + 1]`; entry e holds
`weights[e] = transitions[sources[e], the tile's columns]`.
"""

from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import (
    Floats,
    Indices,
    Ints,
    Matrix,
    OutIndices,
    OutMatrix,
    OutStridedMatrix,
    StridedMatrix,
    Vector,
)
from hmmlab.engines.native.simd import LANES
from hmmlab.jit import kernel
from hmmlab.model.hmm import HMM

SPARSE = 1 / 10
"""Below this share of edges, narrow tiles skip enough zeros to beat wide ones."""


class Tiles(NamedTuple):
    bounds: Ints
    sources: Ints
    weights: Floats


def tile_width(model: HMM, lockstep: bool = False) -> int:
    """One of few widths, so that few kernels are compiled: as many columns as the registers hold."""
    count = len(model.start)
    if count <= 8:
        return 4 if count <= 4 else 8
    if "sparse" not in model.memo:
        model.memo["sparse"] = count > 16 and np.count_nonzero(model.transitions) < SPARSE * count**2
    if model.memo["sparse"]:
        return LANES
    if lockstep:
        return 8
    return 16 if count <= 16 else 24 if padded(count, 24) < 0.9 * padded(count, 32) else 32


def padded(count: int, width: int) -> int:
    return -(-count // width) * width


def tiled(model: HMM, width: int, reverse: bool, form: Any = None) -> Tiles:
    """The tiles of the transitions, or of their transpose; `form` turns the weights into another number form."""
    key = width, reverse, form
    tiles: Tiles | None = model.memo.get(key)
    if tiles is None:
        if form is None:
            tiles = _tiles(model.transitions.T if reverse else model.transitions, width)
        else:
            tiles = tiled(model, width, reverse)
            tiles = tiles._replace(weights=form(tiles.weights))
        model.memo[key] = tiles
    return tiles


def _tiles(matrix: Floats, width: int) -> Tiles:
    n_tiles = -(-len(matrix) // width)
    most = n_tiles * (len(matrix) + 1)
    bounds, sources, weights = np.empty(n_tiles + 1, np.intp), np.empty(most, np.intp), aligned(most, width)
    used = _fill(matrix, bounds, sources, weights)
    return Tiles(bounds, sources, weights[:used])


def aligned(rows: int, columns: int) -> Floats:
    """An empty matrix; if large, on a cache-line boundary, since loads that straddle lines cost double."""
    size = rows * columns
    if size < 512:
        return np.empty((rows, columns))
    spare = np.empty(size + 8)
    skip = _to_boundary(spare)
    return spare[skip : skip + size].reshape(rows, columns)


@kernel
def _to_boundary(array: Vector) -> int:
    return int(-np.intp(array.ctypes.data) % 64 // 8)


@kernel
def _fill(matrix: StridedMatrix, bounds: OutIndices, sources: OutIndices, weights: OutMatrix) -> int:
    count, width = len(matrix), weights.shape[1]
    bounds[0] = e = 0
    for tile in range(len(bounds) - 1):
        for i in range(count):
            leads_in = False
            for lane in range(width):
                # Padding repeats the last column, so that it never looks like a state that has faded.
                weights[e, lane] = matrix[i, min(tile * width + lane, count - 1)]
                leads_in |= weights[e, lane] > 0
            sources[e] = i
            e += leads_in
        if e % 2:  # Kernels take entries in pairs.
            sources[e] = 0
            for lane in range(width):
                weights[e, lane] = 0.0
            e += 1
        bounds[tile + 1] = e
    return e


@kernel
def add_untiled(bounds: Indices, sources: Indices, weights: Matrix, matrix: OutStridedMatrix) -> None:
    """Add numbers laid out as tiles to a (K, K) matrix."""
    width = weights.shape[1]
    for tile in range(len(bounds) - 1):
        for e in range(bounds[tile], bounds[tile + 1]):
            for lane in range(min(width, len(matrix) - tile * width)):
                matrix[sources[e], tile * width + lane] += weights[e, lane]
