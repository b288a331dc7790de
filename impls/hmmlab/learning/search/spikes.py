"""Telling a narrow state that is real from a spike: scored as recorded, the data must be worse off without it."""

import math
from collections.abc import Callable

import numpy as np

from hmmlab.learning.loop import Run
from hmmlab.learning.search.merging import best_merged, likely_merges
from hmmlab.learning.search.trial import Entry, Trial
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.sharding.stores import Store

PARAMETERS = 4
"""A mean, a variance and the probabilities of entering and leaving. A narrow state must pay BIC's price for them."""


def without_spikes(trial: Trial, store: Store, advance: Callable[[Run], Entry], run: Run) -> Entry:
    """`advance(run)`. Whenever that ends on a spike, the spike is removed and what is left is advanced again."""
    entry, emissions, spiked = advance(run), run.model.emissions, -math.inf
    for _ in range(emissions.weights.size if isinstance(emissions, GaussianMixture) else emissions.n_states):
        if (simpler := _simpler(trial, store, entry)) is None:
            break
        spiked, entry = max(spiked, entry.run.history[-1]), advance(simpler.run)
    return entry._replace(spiked=spiked)


def _simpler(trial: Trial, store: Store, entry: Entry) -> Entry | None:
    """The best model without one of the narrow states or components, if it is about as good as `entry`."""
    if not entry.excess.any():
        return None
    merges = [merge for merge in likely_merges(store, entry) if entry.excess[merge.freed]]
    merged = best_merged(trial, store, entry, merges) if entry.run.model.n_states > 1 else None
    simpler = [merged.entry] if merged else []
    if isinstance(mixture := entry.run.model.emissions, GaussianMixture):
        for state in np.flatnonzero(entry.excess * (np.count_nonzero(mixture.weights, axis=1) > 1)):
            model = entry.run.model.unchecked(emissions=_without_narrowest(mixture, int(state)))
            simpler.append(trial.advanced(1, store, Run(model)))
    weight = trial.resolution.step_weight
    price = weight * PARAMETERS / 2 * math.log(max(entry.run.expected.occupancy.sum() / weight, 1))
    best = max(simpler, key=lambda other: other.score, default=None)
    return best if best and best.score > entry.score - price else None


def _without_narrowest(mixture: GaussianMixture, state: int) -> GaussianMixture:
    """The state's narrowest component gives its weight to the one that best covers its mean."""
    arrays = {name: values.copy() for name, values in mixture.parameters().items()}
    components, weights = mixture.reordered(np.array([state])).components, arrays["weights"][state]
    logs = np.where(weights > 0, components.log_density(components.means.reshape(len(weights), -1)), -np.inf)
    narrow = logs.diagonal().argmax()
    target = max(set(np.flatnonzero(weights).tolist()) - {narrow}, key=lambda other: logs[narrow, other])
    weight = weights[narrow]
    for values in arrays.values():
        values[state, narrow] = values[state, target]
    weights[narrow], weights[target] = 0, weights[target] + weight
    return mixture.unchecked(**arrays)
