"""Which states of a fitted model are least missed when they are merged into another."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.learning.loop import Run
from hmmlab.learning.search.trial import FAILURES, Entry, Trial
from hmmlab.learning.tally import tally
from hmmlab.learning.update import maximise
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.sums import Sums
from hmmlab.model.statistics import Statistics
from hmmlab.sharding.stores import Store

SCORED = 6
"""How many merges are carried out and scored. An estimate picks them."""
TRACE = 0.01
"""The steps' worth of all the data that a freed state keeps, so that it rules out no value."""
LOWEST = -1e100
"""Stands in for the log of 0, so that a posterior of 0 cancels it."""


class Merge(NamedTuple):
    freed: int
    target: int
    """The state that takes over the steps of the freed one."""


class Merged(NamedTuple):
    freed: int
    statistics: Statistics
    """Those of the fit after the merge, in which the freed state is never entered."""
    entry: Entry
    """The model that they give."""


def likely_merges(store: Store, leader: Entry) -> list[Merge]:
    """For each state the merge that is estimated to lose least, from the least loss to the greatest."""
    model, counts = leader.run.model, leader.run.expected
    explained = tally(store, model, partial(_explained, model.emissions))
    losses = (explained.diagonal() - leader.excess)[:, None] - explained - _transition_gains(counts.transitions)
    losses[:, counts.occupancy == 0] = np.finfo(float).max
    np.fill_diagonal(losses, np.inf)
    return [Merge(int(state), int(losses[state].argmin())) for state in losses.min(axis=1).argsort(kind="stable")]


def best_merged(trial: Trial, store: Store, leader: Entry, merges: list[Merge]) -> Merged | None:
    """Of the first few `merges`, the one with the best score. None if known states or a structure forbid them all."""
    model, counts, blank, merges = leader.run.model, leader.run.expected, trial.starts.blank, merges[:SCORED]
    trace, results = TRACE * trial.resolution.step_weight / counts.occupancy.sum(), []
    for merge, emitted in zip(merges, tally(store, model, partial(_statistics, model.emissions, merges, trace)).items):
        transitions = moved(moved(counts.transitions, merge).T, merge).T * (blank.transitions > 0)
        start, end = moved(counts.start, merge) * (blank.start > 0), moved(counts.end, merge)
        statistics = Statistics(0.0, start, transitions, end, emitted)
        with suppress(*FAILURES):
            entry = trial.advanced(0, store, Run(maximise(model, statistics, trial.starts.rules)))
            results.append(Merged(merge.freed, statistics, entry))
    return max(results, key=lambda merged: merged.entry.score, default=None)


def moved(values: Floats, merge: Merge) -> Floats:
    """A copy in which the freed state's entries, along the last axis, have gone to its target."""
    values = values.copy(order="F")
    values[..., merge.target] += values[..., merge.freed]
    values[..., merge.freed] = 0
    return values


def _explained(emissions: Emissions, x: Array, weights: Floats) -> Floats:
    """(K, K): the log-density of the steps of state i under the emissions of state j."""
    return np.asarray(weights.T @ np.maximum(emissions.log_density(x), LOWEST))


def _statistics(emissions: Emissions, merges: list[Merge], trace: float, x: Array, weights: Floats) -> Sums:
    def after(merge: Merge) -> Any:
        own = moved(weights, merge)
        own[:, merge.freed] = trace * weights.sum(axis=1)
        return emissions.statistics(x, own)

    return Sums(*map(after, merges))


def _transition_gains(counts: Floats) -> Floats:
    """(K, K): how much the log-probability of the counted transitions rises if states i and j are one."""

    def pooled(*parts: Any) -> Floats:
        """The rise in the sum of n log n when these counts become one."""
        total, *each = (n * np.log(n + 1e-300) for n in (sum(parts), *parts))
        return np.asarray(total - sum(each))

    stays, visits = counts.diagonal(), counts.sum(axis=1)
    gains = pooled(stays[:, None], stays, counts, counts.T) - pooled(visits[:, None], visits)
    for table in (counts, counts.T):  # Transitions to each third state, and then from it.
        gains += np.array([pooled(row, table).sum(axis=1) for row in table])
        gains -= pooled(stays[:, None], table.T) + pooled(table, stays)
    return gains
