"""Running a job over all the data: on threads, in bounded memory.

Short sequences go whole, many to a block. A long one is walked from both ends at once. By symmetry the walk from
the right is the forward pass of the transposed chain, so the two threads run the same code. They meet at the
middle step, which settles the result there, and each works back outwards from it.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.engines.native.blocks import Block, block_steps, is_small, plan, stretch, stretches
from hmmlab.engines.native.jobs import Count, Score
from hmmlab.errors import ImpossibleSequenceError
from hmmlab.model.statistics import Statistics
from hmmlab.threads import get_threads, in_parallel, stop_if_cancelled

KEPT_VALUES = 2**21
"""How much of its forward pass each half keeps. The rest is computed again from checkpoints on the way back."""

Result = tuple[Floats, Statistics | None]


def run(job: Score) -> Result:
    """Each sequence's score, and the summed statistics if the job collects any."""
    model, data = job.model, job.data
    if is_small(model, data):
        return _whole(job, Block(data))

    def run_unit(unit: range | int) -> Result:
        if isinstance(unit, int):
            return _long(job, unit, size)
        steps = slice(data.offsets[unit.start], data.offsets[unit.stop])
        return _whole(job, Block(data.part(unit.start, unit.stop), steps))

    size = block_steps(model, data, isinstance(job, Count))
    units = plan(model, data, size)
    # Shares are fixed and summed in order, so which thread takes which cannot change the result.
    count = min(len(units), 4 * get_threads())
    shares = [units[len(units) * n // count : len(units) * (n + 1) // count] for n in range(count)]
    return _joined(in_parallel(lambda share: _joined(map(run_unit, share)), shares))


def _joined(results: Iterable[Result]) -> Result:
    scores, total = [], None
    for part, statistics in results:
        scores.append(part)
        total = _sum(total, statistics)
    return np.concatenate(scores), total


def _sum(total: Statistics | None, more: Statistics | None) -> Statistics | None:
    return more if total is None or more is None else total + more


def _whole(job: Score, block: Block) -> Result:
    stop_if_cancelled()
    passed = job.forward(block)
    if not job.goes_back:
        return passed.scores, None
    if not passed.possible:
        raise ImpossibleSequenceError
    return passed.scores, job.back(passed, None)[1]


def _long(job: Score, sequence: int, size: int) -> Result:
    data = job.data
    begin, stop = data.offsets[sequence : sequence + 2].tolist()
    middle = (begin + stop) // 2
    halves = [
        _Half(job, stretches(data, sequence, begin, middle, size)),
        _Half(job, stretches(data, sequence, middle + 1, stop, size, reverse=True)),
    ]
    left, right = in_parallel(_Half.inwards, halves)
    meeting = job.forward(stretch(data, sequence, middle, middle + 1, open=False), left, right)
    score = np.array([math.fsum([*halves[0].scores, *halves[1].scores, *meeting.scores])])
    if not job.goes_back:
        return score, None
    if not meeting.possible:
        raise ImpossibleSequenceError
    settled, total = job.back(meeting, None)
    for statistics in in_parallel(lambda half: half.outwards(settled), halves):
        total = _sum(total, statistics)
    return score, total


class _Half:
    def __init__(self, job: Score, blocks: list[Block]) -> None:
        self.job, self.blocks = job, blocks
        self.scores: list[float] = []
        self.checkpoints: list[tuple[Block, Floats | None, Any]] = []

    def inwards(self) -> Floats | None:
        """Walk to the middle, and return the logs of what arrives there."""
        start = None
        for n, block in enumerate(self.blocks):
            stop_if_cancelled()
            passed = self.job.forward(block, start)
            self.scores.append(passed.scores[0])
            if self.job.goes_back:
                keep = (len(self.blocks) - n - 1) * passed.size < KEPT_VALUES
                self.checkpoints.append((block, start, passed if keep else None))
            start = passed.carry()
        return start

    def outwards(self, following: Any) -> Statistics | None:
        total = None
        while self.checkpoints:
            stop_if_cancelled()
            block, start, passed = self.checkpoints.pop()
            passed = passed or self.job.forward(block, start)
            following, statistics = self.job.back(passed, self.job.end_for(passed, following))
            total = _sum(total, statistics)
        return total
