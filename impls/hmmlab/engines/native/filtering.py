"""The forward pass alone, block by block, in constant memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.jobs import Score
from hmmlab.engines.native.variables import runs
from hmmlab.engines.native.wide import WidePass
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences


class Walk:
    """Passes over all blocks in turn, with no end probabilities. `start` replaces the model's, as logs."""

    def __init__(self, model: HMM, data: Sequences, start: Floats | None = None) -> None:
        self.job, self.entry, self.log_likelihood = Score(model, data), start, 0.0

    def __iter__(self) -> Iterator[Any]:
        model, data = self.job.model, self.job.data
        for blocks in runs(model, data, False):
            self.start = self.entry
            for block in blocks:
                if block is blocks[-1]:
                    block = Block(block.data, block.steps)
                self.passed = self.job.forward(
                    block, self.start, None if model.end is None else np.zeros(len(model.end))
                )
                if self.passed.scores.min() == -np.inf:
                    raise self._dead_end(block)
                self.log_likelihood += float(self.passed.scores.sum())
                yield self.passed
                if block.open:
                    self.start = self.passed.carry()

    def onwards(self) -> Floats:
        """After a walk over one sequence: the `start` of the steps that follow it."""
        passed = self.job.forward(Block(self.passed.block.data, open=True), self.start)
        return np.asarray(passed.carry() + (passed.scores[0] - self.passed.scores[0]))

    def _dead_end(self, block: Block) -> ImpossibleSequenceError:
        model, offsets = self.job.model, self.job.data.offsets
        passed = WidePass(model, block, self.start, None)
        alpha = passed.log_arriving(slice(len(block.data.values))) + block.data.log_table(model.emissions)
        # If every step of the block can be reached, it is the one after it that cannot.
        step = block.steps.start + int(np.append(np.isneginf(alpha).all(axis=1), True).argmax())
        sequence = int(np.searchsorted(offsets, step, side="right")) - 1
        return ImpossibleSequenceError(
            "no state that can be reached emits this", step - int(offsets[sequence]), sequence
        )

    def filtered(self) -> Floats:
        """(T, K): P(state t = i | x[:t+1])."""
        out = np.empty((len(self.job.data.values), self.job.model.n_states))
        for passed in self:
            passed.filter(passed.block.of(out))
        return out

    def last_filtered(self) -> Floats:
        """(N, K): the last row of `filtered` for each sequence."""
        rows = []
        for passed in self:
            if not passed.block.open:
                out = np.empty((len(passed.block.data.values), self.job.model.n_states))
                passed.filter(out)
                rows.append(out[passed.block.offsets[1:] - 1])
        return np.concatenate(rows)
