"""Variations for a constant state. EM seldom drifts onto one value from a start that holds others too."""

import numpy as np

from hmmlab.arrays import Mask
from hmmlab.engines.native import ENGINE
from hmmlab.learning.resolution import FEW_STEPS
from hmmlab.learning.search.merging import likely_merges, moved
from hmmlab.learning.search.sample import Sample
from hmmlab.learning.search.trial import Entry, Trial
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import InMemory
from hmmlab.threads import one_thread

TRIED = 3


def constant_state_variations(trial: Trial, data: Sample, leader: Entry) -> list[HMM]:
    """The least useful state takes over all the steps at which a feature has one repeated value."""
    variations: list[HMM] = []
    if repeats := _repeats(trial, data):
        with one_thread():
            merge = likely_merges(InMemory(data), leader)[0]
            posteriors = moved(ENGINE.posteriors(leader.run.model, data), merge)
            for steps in repeats:
                weights = posteriors * ~steps[:, None]
                weights[:, merge.freed] = steps
                variations.append(trial.starts.estimated(data, weights))
    return variations


def _repeats(trial: Trial, data: Sample) -> list[Mask]:
    """(T,) masks for the commonest values of any feature that occur over twice as often as the values next to them."""
    found = []
    for d in trial.resolution.features:
        values, counts = np.unique(data.values[:, d][~np.isnan(data.values[:, d])], return_counts=True)
        beside = np.maximum(np.append(0, counts)[:-1], np.append(counts, 0)[1:])
        found += [
            (counts[n], d, values[n])
            for n in np.flatnonzero((counts > np.maximum(2 * beside, FEW_STEPS)) & (beside > 0))
        ]
    return [data.values[:, d] == value for _, d, value in sorted(found, reverse=True)[:TRIED]]
