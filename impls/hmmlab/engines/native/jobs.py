"""What each operation does with a block on the way forward and on the way back."""

import math
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.maxplus import BestPass
from hmmlab.engines.native.scaled import FADED, ScaledPass
from hmmlab.engines.native.wide import WidePass
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics


class Score:
    """The log-likelihood, which needs no way back. The other jobs extend it.

    `start` and `end` are logs that stand in for the model's own where a block begins or stops inside a sequence.
    """

    goes_back = False

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data = model, data

    def forward(self, block: Block, start: Floats | None = None, end: Floats | None = None) -> Any:
        """In the fast arithmetic where that is exact, else in the wide one."""
        model = self.model
        if start is None or start.min() > math.log(FADED):
            ones = model.memo.get("ones")
            if ones is None:
                ones = model.memo["ones"] = np.ones(len(model.start))
            first, last = model.start, ones if model.end is None else model.end
            if block.reverse:
                first, last = last, first
            first = first if start is None else np.exp(start)
            scaled = ScaledPass(model, block, first, ones if block.open else last if end is None else np.exp(end))
            if scaled.exact:
                return scaled
        return WidePass(model, block, *log_ends(model, block, start, end))

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, Statistics | None]:
        """Finish a block. Returns its result at its first step, and its statistics if any."""
        raise NotImplementedError

    def end_for(self, passed: Any, following: Any) -> Floats:
        """The end weights that join an open block to the result `following` at the step after it."""
        reached = following > 0
        end = np.full(len(following), -np.inf)
        end[reached] = np.log(following[reached]) - passed.carry()[reached]
        return end


def log_ends(model: HMM, block: Block, start: Floats | None, end: Floats | None) -> tuple[Floats, Floats]:
    first, last = model.log_ends()[:: -1 if block.reverse else 1]
    return first if start is None else start, np.zeros(len(first)) if block.open else last if end is None else end


class Smooth(Score):
    goes_back = True

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data = model, data
        self.posteriors = np.empty((len(data.values), len(model.start)))

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, None]:
        out = passed.block.of(self.posteriors)
        passed.smooth(end, out)
        return out[0], None


class Count(Score):
    goes_back = True

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, Statistics]:
        block, count = passed.block, len(self.model.start)
        data = block.data
        # Families of numbers sum along time, state by state; symbols are counted step by step.
        posteriors = np.empty((len(data.values), count), order="F" if data.values.ndim > 1 else "C")
        moves = np.zeros((count, count))
        passed.smooth_and_count(end, posteriors, moves.T if block.reverse else moves)
        leading = posteriors[0].copy()
        if data.weights is not None:
            posteriors *= data.weights.repeat(data.lengths)[:, None]
        statistics = Statistics.of(self.model, data, 0.0, posteriors, moves)
        if block.open or block.inner:
            statistics.end[:] = 0
            statistics.start *= not block.inner
            if block.reverse:
                statistics.start, statistics.end = statistics.end, statistics.start
        return leading, statistics


class Decode(Score):
    goes_back = True

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data, self.path = model, data, np.empty(len(data.values), np.intp)

    def forward(self, block: Block, start: Floats | None = None, end: Floats | None = None) -> BestPass:
        return BestPass(self.model, block, *log_ends(self.model, block, start, end))

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, None]:
        path = passed.block.of(self.path)
        passed.trace(end, path)
        return path[0], None

    def end_for(self, passed: Any, following: Any) -> Floats:
        return np.where(np.arange(len(self.model.start)) == following, 0.0, -np.inf)
