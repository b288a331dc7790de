"""Starting values, estimated from groups of steps."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints
from hmmlab.learning.counts import path_statistics
from hmmlab.learning.search.clusters import k_means, view
from hmmlab.learning.search.sample import Sample
from hmmlab.learning.update import updated_chain
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.product import Product
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import CHAIN, Rules, holds_probabilities
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics
from hmmlab.sharding.stores import Store

DOUBT = 0.05
"""The share of a start's probabilities that is left even, because an update cannot raise a 0."""


@dataclass(slots=True, eq=False)
class Starts:
    blank: HMM
    """Has the form of the model and its structure, and every state fits all the data."""
    rules: Rules

    @staticmethod
    def of(store: Store, form: HMM, rules: Rules) -> "Starts":
        """The same however the data are sharded."""
        one = HMM([1.0], [[1.0]], _components_alike(form.emissions.reordered(np.zeros(1, np.intp))))
        pooled = one.emissions.updated(store.sum(_in_one_state, one).emissions, Rules(floor=rules.floor))
        emissions = _components_alike(pooled).reordered(np.zeros(form.n_states, np.intp))
        return Starts(form.unchecked(emissions=emissions), rules)

    def fresh(self, data: Sample, number: int, rng: Generator) -> HMM:
        """Starts take turns at clustering each view of the data."""
        count = self.blank.n_states
        groups = k_means(view(data.points(number), number, count, rng), count, rng)
        weights = _one_hot(groups if self.blank.transitions.all() else _by_time(groups, data, count), count)
        return self.estimated(data, weights if data.known is None else _matched(weights, data.known))

    def estimated(self, data: Sample, weights: Floats) -> HMM:
        """From the (T, K) weight of each state in each step."""
        blank, by_step = self.blank, data.step_weights()
        weighted = weights if by_step is None else weights * (by_step / by_step.mean())[:, None]
        counted, lasts = weighted[:-1].T @ weights[1:], weighted[data.offsets[1:] - 1]
        counted = np.maximum(counted - lasts[:-1].T @ weights[data.offsets[1:-1]], 0)
        chain = updated_chain(blank, blank.start, counted * (blank.transitions > 0), lasts.sum(axis=0), Rules())
        emissions = blank.emissions.estimated(data.values, weighted, self.rules, 0)
        return self.softened(blank.unchecked(emissions=emissions, **chain), DOUBT)

    def softened(self, model: HMM, doubt: float) -> HMM:
        """`model` with its probabilities and rates moved a little towards the blank's, so that none is 0."""
        even = self.blank.parameters()
        mixed = {
            name: values + doubt * (even[name] - values)
            for name, values in model.parameters().items()
            if holds_probabilities(name) or (name.endswith("rates") and not values.all())
        }
        chain = {name: mixed.pop(name) for name in CHAIN if name in mixed} | {"start": self.blank.start}
        return model.unchecked(emissions=model.emissions.with_parameters(mixed) if mixed else model.emissions, **chain)


def _in_one_state(data: Sequences, model: HMM) -> Statistics:
    return path_statistics(model, data, np.zeros(len(data.values), np.intp))


def _components_alike(emissions: Emissions) -> Emissions:
    """Only then does a mixture estimate its components from a state's steps alone, and not from a template's values."""
    if isinstance(emissions, Product):
        return Product(map(_components_alike, emissions.parts))
    if not isinstance(emissions, GaussianMixture):
        return emissions
    arrays, size = emissions.parameters(), emissions.weights.shape[1]
    alike = {name: values[:, :1].repeat(size, axis=1) for name, values in arrays.items()}
    return emissions.unchecked(**alike | {"weights": np.full_like(emissions.weights, 1 / size)})


def _one_hot(groups: Ints, count: int) -> Floats:
    return np.asarray((groups == np.arange(count)[:, None]).astype(float).T)


def _by_time(groups: Ints, data: Sample, count: int) -> Ints:
    """The groups renumbered in the order in which sequences tend to reach them, as a structure needs."""
    lengths = data.lengths
    elapsed = (np.arange(len(groups)) - data.offsets[:-1].repeat(lengths)) / lengths.repeat(lengths)
    times = np.bincount(groups, elapsed, count) / np.maximum(np.bincount(groups, minlength=count), 1)
    return np.asarray(times.argsort(kind="stable").argsort()[groups])


def _matched(weights: Floats, known: Ints) -> Floats:
    """The groups renumbered to agree best with the known states, which then overrule them."""
    count = weights.shape[1]
    certain = _one_hot(known, count)
    agreement, order = certain.T @ weights, np.empty(count, np.intp)
    for _ in range(count):
        state, group = divmod(int(agreement.argmax()), count)
        order[state], agreement[state], agreement[:, group] = group, -1, -1
    return np.where((known < count)[:, None], certain, weights[:, order])
