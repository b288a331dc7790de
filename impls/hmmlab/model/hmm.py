"""The hidden Markov model."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats
from hmmlab.display import Table, Tabular
from hmmlab.errors import HMMError
from hmmlab.model import checks
from hmmlab.model.checks import Label
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.frames import Columns
from hmmlab.model.frozen import Frozen
from hmmlab.model.printing import model_tables


class Chain(Frozen, Tabular):
    """The hidden part of a model: where it starts, how it moves and, optionally, where it ends."""

    start: Floats
    """(K,): P(state 0 = i)."""
    transitions: Floats
    """(K, K): P(state t+1 = j | state t = i)."""
    end: Floats | None
    """(K,): P(the sequence stops | state t = i). Row i of `transitions` plus `end[i]` sums to 1."""
    states: tuple[Label, ...] | None
    """The states' names, if they were given."""

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        states: Iterable[Label] | None = None,
        end: ArrayLike | None = None,
    ) -> None:
        first = checks.distributions("start", start, 1)
        count = len(first)
        moves = checks.non_negative("transitions", transitions, 2)
        checks.require_shape("transitions", moves, (count, count), "start")
        if end is None:
            moves, stops = checks.distributions("transitions", moves, 2), None
        else:
            stops = checks.non_negative("end", end, 1)
            checks.require_shape("end", stops, (count,), "start")
            rows = checks.distributions("transitions plus end", np.column_stack([moves, stops]), 2)
            moves, stops = rows[:, :-1].copy(), rows[:, -1].copy()
        names = None if states is None else checks.labels("states", states, count)
        self._set(start=first, transitions=moves, end=stops, states=names)

    @property
    def n_states(self) -> int:
        return len(self.start)

    @property
    def state_names(self) -> tuple[Label, ...]:
        """`states`, or the indices if the states have no names."""
        return self.states or tuple(range(self.n_states))

    def tables(self) -> list[Table]:
        return model_tables(self)

    def log_ends(self) -> tuple[Floats, Floats]:
        """The logs of start and end; the second is 0 without end probabilities."""
        ends: tuple[Floats, Floats] | None = self.memo.get("log_ends")
        if ends is None:
            with np.errstate(divide="ignore"):
                end = np.zeros(self.n_states) if self.end is None else np.log(self.end)
                ends = self.memo["log_ends"] = np.log(self.start), end
        return ends

    def logs(self) -> tuple[Floats, Floats, Floats]:
        """The logs of start, transitions and end."""
        if "logs" not in self.memo:
            with np.errstate(divide="ignore"):
                self.memo["logs"] = self.log_ends()[0], np.log(self.transitions), self.log_ends()[1]
        logs: tuple[Floats, Floats, Floats] = self.memo["logs"]
        return logs


class HMM(Chain):
    """A Markov chain of hidden states, each of which emits an observation. Immutable."""

    emissions: Emissions
    columns: Columns | None = None
    """The names of the data's columns, in the order of the emissions' features. Frames are matched by them."""

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: Emissions,
        states: Iterable[Label] | None = None,
        end: ArrayLike | None = None,
        columns: Iterable[Label] | None = None,
    ) -> None:
        super().__init__(start, transitions, states, end)
        if not isinstance(emissions, Emissions):
            raise HMMError(f"emissions must be a family such as hl.Categorical(probs), not {type(emissions).__name__}")
        if emissions.n_states != self.n_states:
            raise HMMError(f"emissions has {emissions.n_states} states, but start has {self.n_states}")
        self._set(emissions=emissions, columns=None if columns is None else _column_names(columns, emissions))

    def parameters(self) -> dict[str, Floats]:
        """Every learnable array, under the name by which it reads back."""
        chain = {"start": self.start, "transitions": self.transitions}
        return chain | ({} if self.end is None else {"end": self.end}) | self.emissions.parameters()


def _column_names(columns: Iterable[Label], emissions: Emissions) -> Columns:
    if isinstance(columns, str):
        raise HMMError(f"columns must be a list of names, such as [{columns!r}]")
    # A family that is derived from Emissions alone need not declare how many columns it takes.
    names = checks.labels("columns", columns, emissions.n_features if isinstance(emissions, Frozen) else None)
    texts = tuple(map(str, names))
    checks.labels("columns", texts, None)  # 1 and "1" are now one name.
    return texts
