"""The plain Markov chain, whose states are seen."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Mask
from hmmlab.backend import get_backend
from hmmlab.inference.asking import require_chain
from hmmlab.inference.paths import log_priors
from hmmlab.inference.sampling import Seed, generator, walk
from hmmlab.learning.blank import emissions_for, even_chain
from hmmlab.learning.counts import chain_counts
from hmmlab.learning.data import require_transitions, sequence_weights
from hmmlab.learning.update import updated_chain
from hmmlab.model import checks
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.labels import Alphabet
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import Sequences, as_sequences
from hmmlab.sharding.stores import InMemory


class MarkovChain(Chain):
    """`MarkovChain(start, transitions, states=None, end=None)`. With `states`, data are names; without, indices."""

    @classmethod
    def of(cls, model: Chain) -> Self:
        """The chain that `model` hides."""
        require_chain(model)
        return cls(model.start, model.transitions, model.states, model.end)

    @classmethod
    def fit(
        cls,
        x: Any,
        smoothing: float = 0.0,
        *,
        lengths: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        states: Any = None,
        end: bool = False,
    ) -> Self:
        """By counting, with `smoothing` added to every count. Moves to and from a missing step are left out.

        The states are those that occur, sorted, unless `states` lists them. One that is never left moves to all alike.
        """
        seen = emissions_for(x, lengths, 1, Categorical, {"symbols": states})
        assert isinstance(seen, Categorical)
        blank = cls(states=seen.symbols, **even_chain(seen.alphabet.size, end=end))
        data, extra = as_sequences(seen.encode, x, lengths), checks.non_negative("smoothing", smoothing, 0)
        data = Sequences(data.values, data.offsets, weights=sequence_weights(weights, len(data)))
        require_transitions(InMemory(data), seen, blank)
        start, moves, stops = (counts + extra for counts in chain_counts(data.values, data, blank.n_states))
        return blank.unchecked(**updated_chain(blank, start, moves, stops, Rules()))

    def log_likelihood(self, x: Any, *, lengths: ArrayLike | None = None, per_sequence: bool = False) -> Any:
        """log P(x), summed over sequences unless `per_sequence`. Missing steps are marginalised."""
        shown = Categorical(np.eye(self.n_states), self.states)
        shown = shown.unchecked(alphabet=Alphabet(self.n_states, self.states, "state"))
        data = as_sequences(shown.encode, x, lengths)
        if data.values.max() < self.n_states:
            scores = log_priors(self, data.values, data.offsets)
        else:
            scores = get_backend("native").log_likelihoods(HMM(self.start, self.transitions, shown, end=self.end), data)
        return scores if per_sequence else float(scores.sum())

    def sample(self, length: int, *, seed: Seed = None) -> Array:
        """One sequence of states. With end probabilities it stops by itself, and `length` is a cap."""
        path = walk(self, checks.whole_number("length", length, 1), generator(seed))
        return Alphabet(self.n_states, self.states, "state").decode(path)

    def stationary(self) -> Floats:
        """(K,): see `hl.stationary`."""
        return stationary(self)


def stationary(model: Chain) -> Floats:
    """(K,): the long-run share of time in each state, of a chain or an HMM.

    If the chain can settle in several sets of states, each counts by the chance of getting there from `start`. With
    end probabilities, a sequence that ends is followed by a new one.
    """
    require_chain(model)
    moves = model.transitions + (0.0 if model.end is None else np.outer(model.end, model.start))
    reach = _reachable(moves > 0)
    recurrent = np.asarray((reach <= reach.T).all(axis=1))
    arrivals, shares = _arrivals(moves, model.start, ~recurrent), np.zeros(model.n_states)
    for first in np.unique(reach[recurrent].argmax(axis=1)):
        closed = reach[first]
        shares[closed] = arrivals[closed].sum() * _balance(moves[np.ix_(closed, closed)])
    return np.asarray(shares / shares.sum())


def _reachable(allowed: Mask) -> Mask:
    reach = allowed | np.eye(len(allowed), dtype=bool)
    while not np.array_equal(further := reach.astype(float) @ reach > 0, reach):
        reach = further
    return reach


def _arrivals(moves: Floats, start: Floats, transient: Mask) -> Floats:
    """(K,): where the chain first stands outside the transient states, which are bypassed one by one."""
    rows = np.vstack([moves, start])
    for state in np.flatnonzero(transient):
        rows[state, state] = 0
        rows += np.outer(rows[:, state], rows[state] / rows[state].sum())
        rows[:, state] = 0
    return np.asarray(rows[-1])


def _balance(moves: Floats) -> Floats:
    """By the elimination of Grassmann, Taksar and Heyman (1985), which never subtracts and so keeps tiny rates."""
    for last in range(len(moves) - 1, 0, -1):
        leaving = moves[last, last] = moves[last, :last].sum()
        moves[:last, :last] += np.outer(moves[:last, last], moves[last, :last] / leaving)
    shares = np.ones(len(moves))
    for state in range(1, len(moves)):
        inflow, leaving = shares[:state] @ moves[:state, state], moves[state, state]
        shares[:state] *= leaving / (inflow + leaving)
        shares[state] = inflow / (inflow + leaving)
    return shares
