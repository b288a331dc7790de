"""Cutting data into blocks that fit the cache, each the work of one kernel call."""

import itertools

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences, one_sequence
from hmmlab.threads import get_threads

BLOCK_VALUES = 2**17
"""Steps times states in a block: enough to hide Python's overhead, few enough to stay in cache."""
FEWEST_STEPS, STEPS_PER_STATE = 256, 4
THREAD_WORK = 1_800_000
"""The processor cycles, roughly, from which a second thread repays its start."""
LOCKSTEP = 4
"""How many sequences advance together, sharing each load of the transitions."""

ALL = slice(None)


class Block:
    """Whole sequences, or a stretch of one, in the order that a kernel walks them."""

    __slots__ = ("data", "inner", "offsets", "open", "plain", "reverse", "steps")

    def __init__(self, data: Sequences, steps: slice = ALL, reverse: bool = False, open: bool = False) -> None:
        self.data = data
        self.steps = steps
        """Where its steps lie in the whole data."""
        self.reverse = reverse
        """Time runs backwards: on the transposed chain, from `end` to `start`."""
        self.open = open
        """The sequence goes on. Kernels take one more step, with no observation, which is the next block's first."""
        self.inner = False
        """Its first step is not where the walk along its sequence began."""
        self.plain = not (reverse or open)
        self.offsets: Ints = one_sequence(len(data.values) + 1) if open else data.offsets

    def ends(self, own: Floats, start: Floats | None, end: Floats | None, logs: bool = False) -> Floats:
        """The padded weights of the first and last step: the model's `own`, unless given as logs."""
        ends = own[:: -1 if self.reverse else 1].copy()
        if self.open and end is None:
            ends[1] = 0.0 if logs else 1.0
        for row, given in enumerate((start, end)):
            if given is not None:
                ends[row, : len(given)] = given if logs else np.exp(given)
        return ends

    def of(self, per_step: Array) -> Array:
        """This block's rows of an array that covers the whole data."""
        if self.steps is ALL and not self.reverse:
            return per_step
        return per_step[self.steps][::-1] if self.reverse else per_step[self.steps]


def stretch(data: Sequences, sequence: int, begin: int, stop: int, reverse: bool = False, open: bool = True) -> Block:
    """Steps `begin` to `stop` of the whole data, which lie in one sequence."""
    steps, order = slice(begin, stop), slice(None, None, -1 if reverse else 1)
    weights = None if data.weights is None else data.weights[sequence : sequence + 1]
    known = None if data.known is None else data.known[steps][order]
    part = Sequences(data.values[steps][order], one_sequence(stop - begin), False, weights, known)
    block = Block(part, steps, reverse, open)
    block.inner = True
    return block


def stretches(data: Sequences, sequence: int, begin: int, stop: int, size: int, reverse: bool = False) -> list[Block]:
    """Open blocks of at most `size` steps that cover `begin` to `stop`, in walking order."""
    count = -(-(stop - begin) // size)
    cuts = [begin + (stop - begin) * n // count for n in range(count + 1)]
    blocks = [stretch(data, sequence, *ends, reverse) for ends in itertools.pairwise(cuts)]
    blocks = blocks[::-1] if reverse else blocks
    blocks[0].inner = False
    return blocks


def block_steps(model: HMM, data: Sequences, counting: bool = False) -> int:
    """A block also has enough steps to outweigh its (K, K) tables and, if `counting`, its (M, K) counts."""
    emissions, count = model.emissions, len(model.start)
    symbols = emissions.alphabet.size if counting and isinstance(emissions, Categorical) else 0
    in_cache = BLOCK_VALUES // max(count, 4, data.values[0].size // 2)
    return max(in_cache, STEPS_PER_STATE * count, 2 * symbols, FEWEST_STEPS)


def is_small(model: HMM, data: Sequences) -> bool:
    """Whether the data are best done as one block on one thread."""
    count, values = len(model.start), data.values
    per_step = 25 + count * count // 4 + (0 if values.ndim == 1 else count * (8 + values.shape[1]))
    return len(values) * per_step < THREAD_WORK


def plan(model: HMM, data: Sequences, size: int) -> list[range | int]:
    """Runs of short sequences that make one block each, and the numbers of the long sequences between them."""
    offsets, total = data.offsets, len(data.values)
    if len(offsets) == 2 and total > 3:
        return [0]
    # Whether a sequence is long decides which of several tied paths is found, so threads play no part.
    long = np.flatnonzero(data.lengths > min(max(size, min(8192, 2**21 // len(model.start))), total // 3 + 2))
    n_blocks = -(-total // (size * get_threads())) * get_threads()
    n_blocks = max(min(n_blocks, len(data) // LOCKSTEP), min(get_threads(), len(data)))
    even = np.searchsorted(offsets, np.arange(n_blocks + 1) * total // n_blocks)
    cuts, is_long = sorted({*even.tolist(), *long.tolist(), *(long + 1).tolist()}), set(long.tolist())
    return [first if first in is_long else range(first, stop) for first, stop in itertools.pairwise(cuts)]
