"""Variations of a fitted model: a state is merged into another, and then given half of a third.

The idea is that of Ueda, Nakano, Ghahramani and Hinton (2000).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from hmmlab.arrays import Floats, Ints
from hmmlab.engines.native import ENGINE
from hmmlab.learning.clusters import VIEWS, k_means, standardised, view
from hmmlab.learning.sample import Sample
from hmmlab.learning.starts import DOUBT, Starts
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.hmm import HMM

AROUND = 3
HEIRS = 2
"""How many merges of each state are worked out."""
LOWEST = -1e100
"""Stands in for the log of 0, so that a share of 0 cancels it."""


class Exchanges:
    def __init__(self, starts: Starts, data: Sample, model: HMM, rng: Generator) -> None:
        self.starts, self.data, self.model, self.rng = starts, data, model, rng
        self.shares, moves = ENGINE.posteriors(model, data), ENGINE.expectations(model, data).transitions
        self.moves = moves * (len(data.values) / max(moves.sum(), 1e-300))
        self.logs = np.maximum(model.emissions.log_density(data.values), LOWEST)
        self.heirs, losses = self._merges()
        """(K,): the state that each is best merged into."""
        self.halves, gains = self._splits()
        self.spare = losses.argsort(kind="stable").tolist()
        self.crowded = np.argsort(-gains, kind="stable").tolist()

    def promising(self, number: int) -> HMM:
        """The states that are least missed go to those that gain most by a split: one, or several at once."""
        count = self.model.n_states
        plans = [(size, 0, 0) for size in (9, 3) if 4 * size <= count]
        plans += [(1, skipped, rank - skipped) for rank in range(min(count, 8)) for skipped in range(rank + 1)]
        if number >= len(plans):
            return self.drawn(number)
        wanted, spare, crowded = plans[number][0], self.spare[plans[number][1] :], self.crowded[plans[number][2] :]
        pairs: list[tuple[int, int, Ints]] = []
        busy: set[int] = set()
        for freed in spare:
            heir = int(self.heirs[freed])
            free = [state for state in crowded if state not in {*busy, freed, heir}]
            if free and not {freed, heir} & busy and len(pairs) < wanted:
                pairs.append((freed, free[0], self.halves[:, free[0]]))
                busy |= {freed, heir, free[0]}
        return self._exchanged(pairs) if pairs else self.drawn(number)

    def drawn(self, number: int) -> HMM:
        """States are drawn, the promising ones more often, and so is the way to split."""
        rng, count, points = self.rng, self.model.n_states, self.data.points(number)
        freed = self.spare[int(count * rng.random() ** 2)]
        split = [state for state in self.crowded if state != freed][int((count - 1) * rng.random() ** 2)]
        if isinstance(self.model.emissions, GaussianMixture) and number % 4 != 2:
            return (self._reseeded if number % 4 == 1 else self._regrouped)(self.model.emissions)
        own = self.shares[:, split] + self.shares[:, freed] * (self.heirs[freed] == split)
        if number % 3 == 2:
            half = _misfits(points, np.einsum("tk,tk->t", self.shares, self.logs), own, rng)
        else:
            half = k_means(view(points, int(rng.integers(len(VIEWS))), count, rng), 2, rng, 2, own)
        return self._exchanged([(freed, split, half)])

    def _reseeded(self, old: GaussianMixture) -> HMM:
        """The same states, each with the best of its present components and a few new sets of them."""
        starts, values, arrays = self.starts, self.data.values, dict(old.parameters())
        best = np.einsum("tk,tk->k", self.shares, self.logs)
        for _ in range(3):
            new = starts.seeded(self.data, self.shares, self.rng, old, range(old.n_states))
            new = new.estimated(values, self.shares, starts.rules, 4)
            scores = np.einsum("tk,tk->k", self.shares, new.log_density(values))
            better = (scores > best) & ~new.on_floor(starts.rules)
            best = np.where(better, scores, best)
            arrays = {name: np.where(better, own.T, arrays[name].T).T.copy() for name, own in new.parameters().items()}
        return starts.softened(self.model.unchecked(emissions=old.unchecked(**arrays)), DOUBT)

    def _regrouped(self, old: GaussianMixture) -> HMM:
        """The components are sorted into states by the states that come before and after them."""
        data, (count, size) = self.data, old.weights.shape
        logs = old.components.log_density(data.values).reshape(-1, count, size) + np.log(old.weights + 1e-300)
        parts = (self.shares[:, :, None] * np.exp(logs - self.logs[:, :, None])).reshape(len(logs), -1)
        context = np.hstack([parts[1:].T @ self.shares[:-1], parts[:-1].T @ self.shares[1:]]) + 0.1
        groups = k_means(np.sqrt(context / context.sum(axis=1, keepdims=True)), count, self.rng)
        shares = parts @ np.eye(count)[groups]
        return self.starts.estimated(data, shares, self.starts.seeded(data, shares, self.rng, old, range(count)), None)

    def _exchanged(self, pairs: list[tuple[int, int, Ints]]) -> HMM:
        """Each is a state to free, one to split, and (T,) marks on the half that the freed state takes over."""
        shares, moves, order = self.shares.copy(order="F"), self.moves.copy(), list(range(self.model.n_states))
        changed = []
        for freed, split, half in pairs:
            heir = int(self.heirs[freed])
            shares[:, heir] += shares[:, freed]
            moves[heir] += moves[freed]
            moves[:, heir] += moves[:, freed]
            shares[:, freed], shares[:, split] = shares[:, split] * half, shares[:, split] * (1 - half)
            moves[[freed, split]] = moves[:, [freed, split]] = np.nan
            changed += [freed, split, heir]
            if not self.starts.blank.transitions.all():  # In a structure, the freed state belongs beside its twin.
                order.remove(freed)
                order.insert(order.index(split) + int(self.rng.integers(2)), freed)
        like = self.starts.seeded(self.data, shares, self.rng, self.model.emissions, changed).reordered(np.array(order))
        return self.starts.estimated(self.data, shares[:, order], like, moves[order][:, order])

    def _merges(self) -> tuple[Ints, Floats]:
        """(K,): each state's heir, and how much the expected log-likelihood falls if the two become one."""
        values, states = self.data.values, np.arange(self.model.n_states)
        explained, saved = self.shares.T @ self.logs, _merged_moves(self.moves)
        own = explained.diagonal()
        rough = own[:, None] - explained - saved
        rough[states, states] = np.inf
        choices, losses = rough.argsort(axis=1, kind="stable").T[: min(HEIRS, len(states) - 1)], []
        for heirs in choices:
            both = self.shares + self.shares[:, heirs]
            one = self.starts.blank.emissions.estimated(values, both, self.starts.rules, 0)
            together = np.einsum("tk,tk->k", both, np.maximum(one.log_density(values), LOWEST))
            losses.append(own + own[heirs] - together - saved[states, heirs])
        return choices[np.argmin(losses, axis=0), states], np.min(losses, axis=0)

    def _splits(self) -> tuple[Ints, Floats]:
        """(T, K) marks on one half of each state's steps, and (K,) how much better the halves explain them.

        A state is cut by its steps' own values, or by those of the steps around: whichever gains more.
        """
        points, shares = self.data.points(0), self.shares
        by_value = np.array([k_means(points, 2, self.rng, 2, own) for own in shares.T]).T
        by_time = np.array([_by_surroundings(points, own, self.rng) for own in shares.T]).T
        portions = ((shares * by_value).sum(axis=0) + 0.5) / (shares.sum(axis=0) + 1)
        one, other = self._halved(by_value)
        mixed = np.logaddexp(one + np.log(portions), other + np.log1p(-portions))
        gains = [
            np.einsum("tk,tk->k", shares, logs - self.logs)
            for logs in (mixed, np.where(by_time, *self._halved(by_time)))
        ]
        return np.where(gains[0] > gains[1], by_value, by_time), np.maximum(*gains)

    def _halved(self, halves: Ints) -> Iterator[Floats]:
        """(T, K) log-densities under the marked half of each state, and under the other."""
        values, rules = self.data.values, self.starts.rules
        for own in (self.shares * halves, self.shares * (1 - halves)):
            half = self.starts.blank.emissions.estimated(values, own, rules, 0)
            yield np.where(half.on_floor(rules), self.logs, np.maximum(half.log_density(values), LOWEST))


def _by_surroundings(points: Floats, shares: Floats, rng: Generator) -> Ints:
    """(T,): two clusters of a state's steps, by the level and spread of its steps before and after each."""
    steps, halves = np.flatnonzero(shares > 0.2), np.zeros(len(shares), np.intp)
    if len(steps) > 2 * AROUND:
        own = standardised(points[steps])
        own = np.hstack([own, np.abs(own) - np.abs(own).mean(axis=0)])
        around = sum(np.roll(own, shift, axis=0) for shift in range(-AROUND, AROUND + 1) if shift)
        halves[steps] = k_means(np.asarray(around), 2, rng)
    return halves


def _merged_moves(moves: Floats) -> Floats:
    """(K, K): how much likelier the counted moves become if states i and j are one."""

    def pooled(*counts: Any) -> Floats:
        total, *parts = (n * np.log(n + 1e-300) for n in (sum(counts), *counts))
        return np.asarray(total - sum(parts))

    stays, visits = moves.diagonal(), moves.sum(axis=1)
    gains = pooled(stays[:, None], stays, moves, moves.T) - pooled(visits[:, None], visits)
    for table in (moves, moves.T):
        gains += np.array([pooled(row, table).sum(axis=1) for row in table])
        gains -= pooled(stays[:, None], table.T) + pooled(table, stays)
    return gains


def _misfits(points: Floats, fits: Floats, shares: Floats, rng: Generator) -> Ints:
    """(T,): 1 at the steps that a state explains worst, or at one cluster of them: a rare state may hide there."""
    order = fits.argsort(kind="stable")
    total = shares.sum()
    last = shares[order].cumsum().searchsorted(min(max(total * np.exp(rng.uniform(-5, -1)), 5), total / 2))
    worst = fits <= fits[order[last]]
    return np.asarray(worst & (k_means(points, int(rng.integers(1, 3)), rng, 2, shares * worst) == 0), np.intp)
