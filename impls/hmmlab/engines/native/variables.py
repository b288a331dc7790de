"""Forward and backward variables, for callers that want every entry."""

from collections.abc import Iterator

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native.blocks import Block, block_steps, stretches
from hmmlab.engines.native.wide import WidePass
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.threads import stop_if_cancelled


def log_variables(model: HMM, data: Sequences, reverse: bool = False, levelled: bool = False) -> Floats:
    """(T, K) log forward variables or, in `reverse`, backward ones. `levelled` leaves out a constant per row."""
    out = np.empty((len(data.values), model.n_states))
    for blocks in runs(model, data, reverse):
        start, level = None, 0.0
        for block in blocks:
            stop_if_cancelled()
            passed, rows = WidePass(model, block, start, None), slice(len(block.data.values))
            logs = passed.log_arriving(rows)
            if not reverse:
                logs += block.data.log_table(model.emissions)
            np.add(logs, 0.0 if levelled else passed.aside[rows, None] + level, out=block.of(out))
            if block.open:
                start, level = passed.carry(), level + passed.scores[0]
    return out


def runs(model: HMM, data: Sequences, reverse: bool) -> Iterator[list[Block]]:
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
