"""The reference answers to one question, each worked out once."""

from functools import cached_property

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.engines import exhaustive, logspace, textbook
from hmmlab.engines.reference import ReferenceEngine, weighted
from hmmlab.errors import UnsupportedError
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics
from hmmlab.referee.distributions import estimate, log_density
from hmmlab.referee.distributions.entry import Collapsed, proportions
from hmmlab.referee.rounding import allowances

QUANTITIES = ("log-likelihood", "posteriors", "viterbi", "em")
ENUMERATED_PATHS = 2**18
"""Up to this many paths, over all sequences, enumeration takes a moment and is the reference."""
TEXTBOOK_WORK = 10**7
"""Up to this much work, about a second's, `textbook` is done before `logspace` would be compiled."""


def is_long(n_states: int, data: Sequences) -> bool:
    """Whether a loop in Python is too slow. A step costs as much as 500 transitions, and a sequence four steps."""
    return (len(data.values) + 4 * len(data)) * (n_states**2 + 500) > TEXTBOOK_WORK


def _reference(n_states: int, data: Sequences) -> ReferenceEngine:
    if is_long(n_states, data):
        return logspace.ENGINE
    paths = sum(exhaustive.count_paths(max(n_states, 2), length) for length in data.lengths.tolist())
    return exhaustive.ENGINE if paths <= ENUMERATED_PATHS else textbook.ENGINE


class Truth:
    """`name` is the engine whose recursions give the answers. Impossible data have only `scores`."""

    def __init__(self, model: HMM, data: Sequences) -> None:
        self.model, self.data = model, data
        self.table = log_density(model.emissions, data.values)
        """(T, K): log P(x[t] | state t = i), and -inf for states that a known state rules out."""
        if data.known is not None:
            known = data.known[:, None]
            self.table[(known < model.n_states) & (known != np.arange(model.n_states))] = -np.inf
        engine = _reference(model.n_states, data)
        self.name, self._answers = engine.name, engine.solve(model, self.table, data)
        self.scores = self._answers.scores
        self.possible = bool(self.scores.min() > -np.inf)

    def doubt(self, quantity: str) -> str:
        """Why `quantity` has no one right answer here; empty if it has."""
        if quantity != "log-likelihood" and not self.possible:
            return "the data have probability 0"
        return self._update if quantity == "em" and isinstance(self._update, str) else ""

    @property
    def log_likelihood(self) -> float:
        """Of all the sequences, with their weights."""
        return self.data.total(self.scores)

    @cached_property
    def posteriors(self) -> Floats:
        """Zero throughout an impossible sequence."""
        return self._answers.posteriors()

    @cached_property
    def path(self) -> Ints:
        return self._answers.path()

    @cached_property
    def statistics(self) -> Statistics:
        """The expected counts of the chain. Those of the emissions are None: their estimate reads the data."""
        posteriors, offsets = weighted(self.posteriors, self.data), self.data.offsets
        start, end = posteriors[offsets[:-1]].sum(axis=0), posteriors[offsets[1:] - 1].sum(axis=0)
        return Statistics(self.log_likelihood, start, self._answers.transitions(), end, None)

    @property
    def updated(self) -> HMM | None:
        """The model after one update; None where `doubt` says why there is none."""
        return None if isinstance(self._update, str) else self._update

    @cached_property
    def _update(self) -> HMM | str:
        model, counts = self.model, self.statistics
        try:
            emissions = estimate(model.emissions, self.data.values, weighted(self.posteriors, self.data))
        except Collapsed:
            return "a variance collapses, and each library has a floor of its own"
        except UnsupportedError as error:
            return str(error)
        model = model.unchecked(start=proportions(counts.start, model.start), emissions=emissions)
        if model.end is None:
            return model.unchecked(transitions=proportions(counts.transitions, model.transitions))
        rows = proportions(np.c_[counts.transitions, counts.end], np.c_[model.transitions, model.end])
        return model.unchecked(transitions=rows[:, :-1].copy(), end=rows[:, -1].copy())

    @cached_property
    def after_update(self) -> "Truth":
        assert self.updated is not None
        return Truth(self.updated, self.data)

    @cached_property
    def tolerances(self) -> tuple[Floats, Floats]:
        """(N,) each: for logs and for probabilities."""
        return allowances(self)
