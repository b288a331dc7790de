"""What each operation does with a block on the way forward and on the way back."""

import math
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.buffers import aligned
from hmmlab.engines.native.blocks import Block
from hmmlab.engines.native.maxplus import BestPass
from hmmlab.engines.native.scaled import FADED, ScaledPass
from hmmlab.engines.native.tiles import NO_ROWS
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
        if start is None or start.min() > math.log(FADED):
            scaled = ScaledPass(self.model, block, start, end)
            if scaled.exact:
                return scaled
        return WidePass(self.model, block, start, end)

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, Statistics | None]:
        """Finish a block. Returns its result step by step, and its statistics if any."""
        raise NotImplementedError

    def end_for(self, passed: Any, following: Any) -> Floats:
        """The end weights that join an open block to the result of the block `following` it."""
        posterior = following[0, : len(self.model.start)]
        reached, end = posterior > 0, np.full(len(posterior), -np.inf)
        end[reached] = np.log(posterior[reached]) - passed.carry()[reached]
        return end


class Smooth(Score):
    goes_back = True

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data = model, data
        self.posteriors = np.empty((len(data.values), len(model.start)))

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, None]:
        out = passed.block.of(self.posteriors)
        passed.smooth(end, out, NO_ROWS, NO_ROWS)
        return out, None


class Count(Score):
    goes_back = True

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, Statistics]:
        block, count = passed.block, len(self.model.start)
        data, counts = block.data, np.zeros((count + 2, count))
        if len(passed.index):
            symbols = np.zeros(passed.tiles.symbols.shape[-2:])
            posteriors, emitted = passed.smooth(end, NO_ROWS, counts, symbols), symbols[:, :count]
        else:
            weights = aligned(count, len(data.values)).T  # Families of numbers sum along time, state by state.
            posteriors = passed.smooth(end, weights, counts, NO_ROWS)
            if (by_step := data.step_weights()) is not None:
                weights *= by_step[:, None]
            emitted = self.model.emissions.statistics(data.values, weights)
        statistics = Statistics(0.0, counts[count], counts[:count], counts[-1], emitted)
        if block.open or block.inner:
            statistics.end[:] = 0
            statistics.start *= not block.inner
            if block.reverse:
                statistics.start, statistics.end = statistics.end, statistics.start
        return posteriors, statistics


class Decode(Score):
    goes_back = True

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data, self.path = model, data, np.empty(len(data.values), np.intp)

    def forward(self, block: Block, start: Floats | None = None, end: Floats | None = None) -> BestPass:
        return BestPass(self.model, block, start, end)

    def back(self, passed: Any, end: Floats | None) -> tuple[Any, None]:
        path = passed.block.of(self.path)
        passed.trace(end, path)
        return path, None

    def end_for(self, passed: Any, following: Any) -> Floats:
        return np.where(np.arange(len(self.model.start)) == following[0], 0.0, -np.inf)
