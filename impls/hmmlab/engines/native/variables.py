"""Forward and backward variables and filtered probabilities, for callers that want every entry."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native.blocks import Block, block_steps, stretches
from hmmlab.engines.native.jobs import Score, log_ends
from hmmlab.engines.native.wide import WidePass
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences


def log_variables(model: HMM, data: Sequences, reverse: bool = False, levelled: bool = False) -> Floats:
    """(T, K) log forward variables or, in `reverse`, backward ones. `levelled` leaves out a constant per row."""
    out = np.empty((len(data.values), model.n_states))
    for blocks in _runs(model, data, reverse):
        start, level = None, 0.0
        for block in blocks:
            passed, rows = (
                WidePass(model, block, *log_ends(model, block, start, None)),
                slice(len(block.data.values)),
            )
            logs = passed.log_arriving(rows)
            if not reverse:
                logs += block.data.log_table(model.emissions)
            np.add(logs, 0.0 if levelled else passed.aside[rows, None] + level, out=block.of(out))
            if block.open:
                start, level = passed.carry(), level + passed.scores[0]
    return out


def filtered(model: HMM, data: Sequences, start: Floats | None = None) -> tuple[Floats, Floats | None, float]:
    """(T, K) filtered probabilities of sequences that go on, and the log-likelihood.

    One sequence may come in pieces: between the two results stands the `start` for the next piece.
    """
    out, total = np.empty((len(data.values), model.n_states)), 0.0
    job, entry = Score(model.unchecked(end=None) if model.end is not None else model, data), start
    for blocks in _runs(model, data, False):
        start = entry
        for block in blocks:
            passed = job.forward(block, start)
            if passed.scores.min() == -np.inf:
                raise ImpossibleSequenceError
            passed.filter(block.of(out))
            start, total = passed.carry() if block.open else None, total + passed.scores.sum()
    return out, start, float(total)


def _runs(model: HMM, data: Sequences, reverse: bool) -> Iterator[list[Block]]:
    """Blocks to be walked in turn: one of short sequences, or all the stretches of a long or lone one."""
    size, offsets, first = block_steps(model, data), data.offsets, 0
    while first < len(data):
        stop = max(int(np.searchsorted(offsets, offsets[first] + size, side="right")) - 1, first + 1)
        steps = slice(int(offsets[first]), int(offsets[stop]))
        if stop == first + 1:
            yield stretches(data, first, steps.start, steps.stop, size, reverse)
        else:
            part = data.part(first, stop)
            yield [Block(part.reversed() if reverse else part, steps, reverse)]
        first = stop
