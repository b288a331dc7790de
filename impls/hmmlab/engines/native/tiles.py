"""The model as the kernels read it, dense or sparse alike.

The columns of the transition matrix are cut into tiles of equal width. A tile lists only the source states that
lead into it, so a step costs by the edges that exist. Tile n owns entries `bounds[n]` to `bounds[n + 1]`; entry e
holds `weights[e] = transitions[sources[e], the tile's columns]`. A lone tile lists every state.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hmmlab.arrays import Floats, IndexCube, Indices, Ints, Matrix, OutCube, OutIndexCube, OutMatrix, Vector
from hmmlab.buffers import aligned, aligned_copy
from hmmlab.engines.native.simd import LANES
from hmmlab.jit import helper, kernel
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.threads import interruptibly

R = TypeVar("R")

SPARSE = 1 / 10
"""Below this share of edges, narrow tiles skip enough zeros to beat wide ones."""
IN_REGISTERS = 16
"""Up to this many states, one sequence's state vector never leaves the registers."""
LONG_WORK = 2**29
"""Steps times the size of the tiles from which a kernel takes so long, 0.1 s or so, that Ctrl-C must not wait."""
NO_VALUES, NO_ROWS, NO_INDICES = np.empty(0), np.empty((0, 0)), np.empty(0, np.intp)


class Tiles:
    """In `edges` and `weights`, `[0]` is for the transitions and `[1]` for their transpose."""

    __slots__ = ("columns", "count", "edges", "ends", "lone", "symbols", "weights", "width")
    edges: Ints
    """(2, 2, entries): bounds and sources."""
    weights: Floats
    """(2, entries, width)"""
    ends: Floats
    """(2, columns): start, and end or ones."""
    symbols: Floats
    """(M + 1, columns): the probabilities of each symbol, then of a missing one. Empty for other families."""

    def __init__(self, model: HMM, width: int) -> None:
        n_tiles = -(-len(model.start) // width)
        self.count, self.width, self.lone = len(model.start), width, n_tiles == 1
        self.columns = columns = n_tiles * width
        probs = symbol_probs(model.emissions)
        self.edges, self.ends = edges, ends = np.empty((2, 2, n_tiles * columns), np.intp), np.zeros((2, columns))
        self.symbols = symbols = aligned(probs.shape[1] + 1, columns) if len(probs) else NO_ROWS
        weights, end = aligned(2, n_tiles * columns, width), NO_VALUES if model.end is None else model.end
        used = fill_tiles(model.start, model.transitions, end, probs, edges, weights, ends, symbols)
        self.weights = weights if 2 * used > n_tiles * columns or self.lone else aligned_copy(weights[:, :used])

    def interruptible(self, function: Callable[..., R], steps: int) -> Callable[..., R]:
        """A kernel that goes through these tiles `steps` times, in a form that does not hold up Ctrl-C."""
        return function if steps * self.weights.size < LONG_WORK else functools.partial(interruptibly, function)


def symbol_probs(emissions: Emissions) -> Floats:
    return emissions.probs if type(emissions) is Categorical else NO_ROWS


def tile_width(model: HMM, lockstep: bool = False) -> int:
    """One of few widths, so that few kernels are compiled: as many columns as the registers hold."""
    count = len(model.start)
    if count <= 8:
        return 2 if count <= 2 else 4 if count <= 4 else 8
    if count > IN_REGISTERS and np.count_nonzero(model.transitions) < SPARSE * count**2:
        return LANES
    if lockstep and LANES == 4:
        return 8
    return 16 if count <= 16 else min((32, 40, 24), key=lambda width: -(-count // width) * (width + 1))


@kernel
def fill_tiles(
    start: Vector,
    transitions: Matrix,
    end: Vector,
    probs: Matrix,
    edges: OutIndexCube,
    weights: OutCube,
    ends: OutMatrix,
    symbols: OutMatrix,
) -> int:
    """Returns how many entries are in use. The others, up to that number, are 0."""
    count, width, columns = len(start), weights.shape[2], ends.shape[1]
    for i in range(count):
        ends[0, i], ends[1, i] = start[i], end[i] if len(end) else 1.0
    for m in range(len(symbols)):
        for i in range(columns):
            symbols[m, i] = 0.0 if i >= count else probs[i, m] if m < probs.shape[1] else 1.0
    most = 0
    for way in range(2):
        edges[way, 0, 0] = e = 0
        for tile in range(columns // width):
            for i in range(count):
                leads_in = columns == width
                for lane in range(width):
                    # Padding repeats the last column, so that it never looks like a state that has faded.
                    j = min(tile * width + lane, count - 1)
                    weights[way, e, lane] = weight = transitions[j, i] if way else transitions[i, j]
                    leads_in |= weight > 0
                edges[way, 1, e] = i
                e += leads_in
            if e % 2:  # Kernels take entries in pairs.
                edges[way, 1, e] = 0
                for lane in range(width):
                    weights[way, e, lane] = 0.0
                e += 1
            edges[way, 0, tile + 1] = e
        most = max(most, e)
    for way in range(2):
        for e in range(edges[way, 0, columns // width], weights.shape[1] if 2 * most > weights.shape[1] else most):
            for lane in range(width):
                weights[way, e, lane] = 0.0
    return most


@helper
def pairs(bounds: Indices, tile: int) -> range:
    """Half of each even entry of a tile."""
    return range(np.uintp(bounds[np.uintp(tile)]) >> 1, np.uintp(bounds[np.uintp(tile + 1)]) >> 1)


@helper
def add_untiled(edges: IndexCube, way: int, tiled: Matrix, matrix: OutMatrix) -> None:
    """Add numbers that are laid out as the tiles of one way to the transitions' places in `matrix`."""
    width, count = tiled.shape[1], matrix.shape[1]
    for tile in range(-(-count // width)):
        for e in range(edges[way, 0, tile], edges[way, 0, tile + 1]):
            for lane in range(min(width, count - tile * width)):
                i, j = edges[way, 1, e], tile * width + lane
                matrix[j if way else i, i if way else j] += tiled[e, lane]
