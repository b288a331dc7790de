"""Starting values, estimated from groups of steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints
from hmmlab.learning.clusters import VIEWS, k_means, view
from hmmlab.learning.sample import Sample
from hmmlab.learning.soundness import collapsed
from hmmlab.learning.update import updated_chain
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import CHAIN, Rules, holds_probabilities

DOUBT = 0.05
"""The share of a start's probabilities that is left even, because an update cannot raise a 0."""


class Start(NamedTuple):
    number: int
    groups: int
    """How many of the states differ. The others are their twins."""


@dataclass(slots=True, eq=False)
class Starts:
    blank: HMM
    """Has the form of the model and its structure, and every state fits all the data."""
    rules: Rules

    def fresh(self, data: Sample, start: Start, rng: Generator) -> HMM:
        """Starts take turns at the views of the data. Later ones cluster less carefully, and so vary more."""
        count = self.blank.n_states
        shares, moves = self._grouped(data, start.number, start.groups if self.blank.transitions.all() else count, rng)
        if shares.shape[1] < count:
            group = np.arange(count) % start.groups
            shares, moves = shares[:, group] / np.bincount(group)[group], None
        if data.known is not None:
            shares, moves = _matched(shares, data.known), None
        return self.estimated(data, shares, self.seeded(data, shares, rng, self.blank.emissions, range(count)), moves)

    def _grouped(self, data: Sample, number: int, count: int, rng: Generator) -> tuple[Floats, Floats | None]:
        lap = number // (len(VIEWS) + 1)
        kind, ordered = number % (len(VIEWS) + 1), not self.blank.transitions.all()
        if ordered and number % 2 == 0 and not np.tril(self.blank.transitions, -1).any():
            return _as_shares(_in_turn(data, count, rng if number else None), count), None
        if kind == len(VIEWS):
            return self._scattered(data, count, rng)
        groups = k_means(view(data.points(number), kind, count, rng), count, rng, 0 if lap % 3 == 2 else 4)
        return _as_shares(self._in_order(groups, data) if ordered else groups, count), None

    def _scattered(self, data: Sample, count: int, rng: Generator) -> tuple[Floats, Floats]:
        """Overlapping states and random moves, which assume nothing about how long states last."""
        cells = k_means(data.points(-1), 2 * count, rng, 0)
        shares = rng.dirichlet(np.full(count, 0.5), 2 * count)[cells]
        return shares, rng.dirichlet(np.ones(count), count) * len(cells) / count

    def _in_order(self, groups: Ints, data: Sample) -> Ints:
        """The groups renumbered, by swaps, until as many of their moves as possible are allowed."""
        count, allowed = self.blank.n_states, self.blank.transitions > 0
        moves = np.bincount(groups[:-1] * count + groups[1:], minlength=count * count).reshape(count, count)
        times = np.bincount(groups, _elapsed(data), count) / np.maximum(np.bincount(groups, minlength=count), 1)
        order = times.argsort(kind="stable")
        if np.tril(allowed, -1).any():
            for first, second in np.tile(np.triu_indices(count, 1), 2).T:
                swapped = order.copy()
                swapped[[first, second]] = order[[second, first]]
                order = max(order, swapped, key=lambda order: moves[np.ix_(order, order)][allowed].sum())
        return np.asarray(order.argsort()[groups])

    def seeded(self, data: Sample, shares: Floats, rng: Generator, old: Emissions, states: Iterable[int]) -> Emissions:
        """Where estimating begins: the blank, or the mixture `old` with the components of `states` clustered anew."""
        blank = self.blank.emissions
        if not isinstance(blank, GaussianMixture):
            return blank
        arrays, size = {name: values.copy() for name, values in old.parameters().items()}, blank.weights.shape[1]
        form = blank.reordered(np.zeros(1, np.intp)).components
        for state in dict.fromkeys(states):
            own = shares[:, state]
            groups = k_means(data.points(0), size, rng, 3, own)
            parts = (_as_shares(groups, size) + 1 / (own.sum() + 1)) * own[:, None]
            for name, values in (
                form.estimated(data.values, parts, Rules(floor=self.rules.floor), 0).parameters().items()
            ):
                arrays[name][state] = values
            arrays["weights"][state] = (parts.sum(axis=0) + 1) / (parts.sum() + size)
        return blank.unchecked(**arrays)

    def estimated(self, data: Sample, shares: Floats, like: Emissions, moves: Floats | None) -> HMM:
        """From the (T, K) share of each state in each step. `moves` are counts, with NaN for those to be counted."""
        blank, rules = self.blank, self.rules
        weights = data.step_weights()
        weighted = shares if weights is None else shares * (weights / weights.mean())[:, None]
        counted, lasts = weighted[:-1].T @ shares[1:], weighted[data.offsets[1:] - 1]
        counted = np.maximum(counted - lasts[:-1].T @ shares[data.offsets[1:-1]], 0)
        moves = counted if moves is None else np.where(moves == moves, moves, counted)
        chain = updated_chain(blank, blank.start, moves * (blank.transitions > 0), lasts.sum(axis=0), Rules())
        emissions = like.estimated(data.values, weighted, rules, 0)
        if (narrow := emissions.on_floor(rules)).any():  # Too few values: add one more, spread over all.
            emissions = blank.emissions.estimated(data.values, weighted + narrow / len(shares), rules, 0)
        return self.softened(blank.unchecked(emissions=emissions, **chain), DOUBT)

    def floored(self, model: HMM) -> bool:
        return bool(collapsed(model, self.blank, self.rules).any())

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


def _as_shares(groups: Ints, count: int) -> Floats:
    return np.asarray((groups == np.arange(count)[:, None]).astype(float).T)


def _elapsed(data: Sample) -> Floats:
    """(T,): how much of its sequence lies before each step."""
    lengths = data.lengths
    return np.asarray((np.arange(len(data.values)) - data.offsets[:-1].repeat(lengths)) / lengths.repeat(lengths))


def _in_turn(data: Sample, count: int, rng: Generator | None) -> Ints:
    """Each sequence cut into `count` parts, equal ones without `rng`."""
    parts = np.ones(count) / count if rng is None else rng.dirichlet(np.full(count, 2.0))
    return parts.cumsum()[:-1].searchsorted(_elapsed(data), "right")


def _matched(shares: Floats, known: Ints) -> Floats:
    """The groups renumbered to agree best with the known states, which then overrule them."""
    count = shares.shape[1]
    certain = _as_shares(known, count)
    agreement, order = certain.T @ shares, np.empty(count, np.intp)
    for _ in range(count):
        state, group = divmod(int(agreement.argmax()), count)
        order[state], agreement[state], agreement[:, group] = group, -1, -1
    return np.where((known < count)[:, None], certain, shares[:, order])
