"""Starting values: from groups of steps, or from a fitted model by giving one of its states another job."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints
from hmmlab.backend import get_backend
from hmmlab.learning.clusters import VIEWS, k_means, view
from hmmlab.learning.constraints import CHAIN, holds_probabilities
from hmmlab.learning.counts import step_weights
from hmmlab.learning.sample import Sample
from hmmlab.learning.update import updated_chain
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules

MIXTURE_UPDATES = 2
DOUBT = 0.05
"""The share of a start's probabilities that is left even, because an update cannot raise a 0."""


@dataclass(slots=True, eq=False)
class Starts:
    blank: HMM
    """Has the form of the model and its structure, and every state fits all the data."""
    rules: Rules

    def fresh(self, data: Sample, number: int, rng: Generator) -> HMM:
        """Starts take turns at the views of the data. Later ones cluster less carefully, and so vary more."""
        count, lap = self.blank.n_states, number // (len(VIEWS) + 1)
        kind, ordered = number % (len(VIEWS) + 1), not self.blank.transitions.all()
        if ordered and number % 2 == 0 and not np.tril(self.blank.transitions, -1).any():
            return self.estimated(data, _as_shares(_in_turn(data, count, rng if number else None), count))
        if kind == len(VIEWS):
            return self._scattered(data, rng)
        groups = k_means(view(data.points(number), kind, count, rng), count, rng, 0 if lap % 3 == 2 else 4)
        return self.estimated(data, _as_shares(self._in_order(groups, data) if ordered else groups, count))

    def _scattered(self, data: Sample, rng: Generator) -> HMM:
        """Overlapping states and random moves, which assume nothing about how long states last."""
        count = self.blank.n_states
        cells = k_means(data.points(-1), 2 * count, rng, 0)
        shares = rng.dirichlet(np.full(count, 0.5), 2 * count)[cells]
        return self.estimated(data, shares, rng.dirichlet(np.ones(count), count) * len(cells) / count)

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

    def estimated(self, data: Sample, shares: Floats, moves: Floats | None = None) -> HMM:
        """From the (T, K) share of each state in each step. `moves` are counts, with NaN for those to be counted."""
        blank, rules = self.blank, self.rules
        if data.known is not None:
            shares, moves = _matched(shares, data.known), None
        weights = step_weights(data)
        weighted = shares if weights is None else shares * (weights / weights.mean())[:, None]
        counted, lasts = weighted[:-1].T @ shares[1:], weighted[data.offsets[1:] - 1]
        counted = np.maximum(counted - lasts[:-1].T @ shares[data.offsets[1:-1]], 0)
        moves = counted if moves is None else np.where(moves == moves, moves, counted)
        chain = updated_chain(blank, blank.start, moves * (blank.transitions > 0), lasts.sum(axis=0), Rules())
        emissions = blank.emissions.estimated(data.values, weighted, rules, MIXTURE_UPDATES)
        if (narrow := emissions.on_floor(rules)).any():  # Too few values: add one more, spread over all.
            emissions = blank.emissions.estimated(data.values, weighted + narrow / len(shares), rules, 0)
        return self.softened(blank.unchecked(emissions=emissions, **chain), DOUBT)

    def floored(self, model: HMM) -> bool:
        return bool(model.emissions.on_floor(self.rules).any())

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

    def exchanged(self, data: Sample, model: HMM, wanted: int, first: bool, rng: Generator) -> list[HMM]:
        """Models in which one state of `model` has been merged into another, and then given half of a third.

        The idea is that of Ueda, Nakano, Ghahramani and Hinton (2000). The `first` try at a model takes the most
        promising states; later ones draw them.
        """
        count, engine = model.n_states, get_backend("native")
        shares, moves = engine.posteriors(model, data), engine.expectations(model, data).transitions  # type: ignore[attr-defined]
        moves = moves / (1.0 if data.weights is None else np.mean(step_weights(data)))
        logs = np.maximum(model.emissions.log_density(data.values), -1e100)
        explained = shares.T @ logs
        losses = explained.diagonal()[:, None] - explained + np.diag(np.full(count, np.inf))
        spare = losses.min(axis=1).argsort(kind="stable")
        halves = np.array([k_means(data.points(0), 2, rng, 2, own) for own in shares.T]).T
        crowded = np.argsort(-self._split_gains(data, shares, halves, logs), kind="stable")
        models, fits = [], (shares * logs).sum(axis=1)
        for n in range(wanted):
            guided = first and n < wanted // 2
            freed = spare[min(n // 2, count - 1)] if guided else spare[int(count * rng.random() ** 2)]
            heir, others = losses[freed].argmin(), crowded[crowded != freed]
            split = others[min(n % 2, count - 2)] if guided else others[int((count - 1) * rng.random() ** 2)]
            new, kept = shares.copy(), moves.copy()
            new[:, heir] += new[:, freed]
            kept[heir] += kept[freed]
            kept[:, heir] += kept[:, freed]
            if guided and split != heir:
                half = halves[:, split]
            elif n % 3 == 2:
                half = _misfits(data.points(n), fits, new[:, split], rng)
            else:
                points = view(data.points(n), int(rng.integers(len(VIEWS))), count, rng)
                half = k_means(points, 2, rng, 2, new[:, split])
            new[:, freed], new[:, split] = new[:, split] * half, new[:, split] * (1 - half)
            kept[[freed, split]] = kept[:, [freed, split]] = np.nan
            if not self.blank.transitions.all():  # The freed state takes its place in the order beside its twin.
                order = np.delete(np.arange(count), freed)
                order = np.insert(order, np.flatnonzero(order == split)[0] + rng.integers(2), freed)
                new, kept = new[:, order], kept[np.ix_(order, order)]
            models.append(self.estimated(data, new, kept))
        return models

    def _split_gains(self, data: Sample, shares: Floats, halves: Ints, logs: Floats) -> Floats:
        """(K,): how much better each state's steps are explained by a mixture of its two halves."""
        parts = []
        for own in (shares * halves, shares * (1 - halves)):
            half: Emissions = self.blank.emissions.estimated(data.values, own, self.rules, 0)
            portion = (own.sum(axis=0) + 1e-9) / (shares.sum(axis=0) + 2e-9)
            parts.append(np.where(half.on_floor(self.rules), logs, half.log_density(data.values)) + np.log(portion))
        return np.asarray((shares * (np.maximum(np.logaddexp(*parts), -1e100) - logs)).sum(axis=0))


def _misfits(points: Floats, fits: Floats, shares: Floats, rng: Generator) -> Ints:
    """(T,): 1 at the steps that a state explains worst, or at one cluster of them: a rare state may hide there."""
    order = fits.argsort(kind="stable")
    total = shares.sum()
    last = shares[order].cumsum().searchsorted(min(max(total * np.exp(rng.uniform(-5, -1)), 5), total / 2))
    worst = fits <= fits[order[last]]
    return np.asarray(worst & (k_means(points, int(rng.integers(1, 3)), rng, 2, shares * worst) == 0), np.intp)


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
