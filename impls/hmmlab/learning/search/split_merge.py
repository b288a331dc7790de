"""Variations of a fitted model: a state is merged into another, and then given half of a third.

The idea is that of Ueda, Nakano, Ghahramani and Hinton (2000).
"""

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints
from hmmlab.engines.native import ENGINE
from hmmlab.learning.search.clusters import k_means, standardised
from hmmlab.learning.search.merging import likely_merges, moved
from hmmlab.learning.search.sample import Sample
from hmmlab.learning.search.trial import Entry, Trial
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import InMemory
from hmmlab.threads import one_thread

AROUND = 3
"""The steps on each side that make up a step's surroundings."""


def split_merge_variations(trial: Trial, wanted: int, round: int, data: Sample, leader: Entry) -> list[HMM]:
    """The states are drawn: more often one that is little missed to be freed, and one with many steps to be split."""
    rng, ergodic, variations = trial.rng(1, round), trial.starts.blank.transitions.all(), []
    with one_thread():
        posteriors, merges = ENGINE.posteriors(leader.run.model, data), likely_merges(InMemory(data), leader)
        for number in range(wanted):
            merge = merges[_early(len(merges), rng)]
            weights = moved(posteriors, merge)
            largest = [state for state in np.argsort(-weights.sum(axis=0), kind="stable") if state != merge.freed]
            split = int(largest[_early(len(largest), rng)])
            halves = _by_surroundings(data.points(number), weights[:, split], rng)
            weights[:, merge.freed], weights[:, split] = weights[:, split] * halves, weights[:, split] * (1 - halves)
            order = list(range(len(merges))) if ergodic else _beside(len(merges), merge.freed, split, rng)
            variations.append(trial.starts.estimated(data, weights[:, order]))
    return variations


def _early(count: int, rng: Generator) -> int:
    """An index below `count`, more likely a low one."""
    return int(count * rng.random() ** 3)


def _beside(count: int, freed: int, split: int, rng: Generator) -> list[int]:
    """An order of the states. In a structure, the two halves of a state belong next to each other."""
    others = [state for state in range(count) if state != freed]
    others.insert(others.index(split) + int(rng.integers(2)), freed)
    return others


def _by_surroundings(points: Floats, weights: Floats, rng: Generator) -> Ints:
    """(T,): two clusters of a state's steps, by the level and spread of its steps before and after each."""
    steps, halves = np.flatnonzero(weights > 0.2), np.zeros(len(weights), np.intp)
    if len(steps) > 2 * AROUND:
        own = standardised(points[steps])
        own = np.hstack([own, np.abs(own) - np.abs(own).mean(axis=0)])
        around = sum(np.roll(own, shift, axis=0) for shift in range(-AROUND, AROUND + 1) if shift)
        halves[steps] = k_means(np.asarray(around), 2, rng)
    return halves
