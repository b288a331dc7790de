"""What is known about the present and the future from the past alone."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Floats
from hmmlab.backend import Backend, get_backend
from hmmlab.engines.native.filtering import Walk
from hmmlab.errors import HMMError, ObservationError
from hmmlab.inference.asking import checked, require_model
from hmmlab.model.checks import whole_number
from hmmlab.model.frames import Columns, common_columns, labelled_row
from hmmlab.model.hmm import HMM


def filter(model: HMM, x: Any, *, lengths: ArrayLike | None = None, backend: str | Backend = "native") -> Any:
    """(T, K): P(state t = i | x[:t+1]). End probabilities play no part: the sequence may go on."""
    data, engine = checked(model, x, lengths), get_backend(backend)
    probabilities = Walk(model, data).filtered()  # For other backends too: it names an impossible step.
    if engine.name != "native":
        alpha = engine.forward(model, data)
        probabilities = np.exp(alpha - np.logaddexp.reduce(alpha, axis=1, keepdims=True))
    return data.like_input(probabilities)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Row h is h + 1 steps past the last observation, given that the sequence lasts so long."""

    states: Floats
    """(steps, K): the probability of each state."""
    survival: Floats
    """(steps,): the probability that the sequence lasts so long; 1 without end probabilities."""
    model: HMM = field(repr=False)

    @property
    def observations(self) -> Any:
        """The expected observation at each step; for symbols, (steps, M) probabilities."""
        return _weighted(self.states, self.model.emissions.expected())

    def log_density(self, values: Any) -> Floats:
        """(steps, V): the log-probability, or log-density, of seeing each of V `values` at each step."""
        table = checked(self.model, [values] if np.isscalar(values) else values).log_table(self.model.emissions)
        with np.errstate(divide="ignore"):
            return np.array([np.logaddexp.reduce(table + logs, axis=1) for logs in np.log(self.states)])


def _weighted(states: Floats, expected: Any) -> Any:
    if isinstance(expected, list | tuple):
        return [_weighted(states, part) for part in expected]
    return np.tensordot(states, expected, 1)


def forecast(model: HMM, x: Any, steps: int = 1, *, lengths: ArrayLike | None = None) -> Any:
    """The `Forecast` of the `steps` steps after `x`, or a list of them for several sequences."""
    data = checked(model, x, lengths)
    forecasts = _forecasts(model, Walk(model, data).last_filtered() @ model.transitions, steps)
    return forecasts if data.listed or lengths is not None else forecasts[0]


def _forecasts(model: HMM, arriving: Floats, steps: int) -> list[Forecast]:
    """From the (N, K) probabilities of going on to each state."""
    states = np.empty((len(arriving), whole_number("steps", steps, 1), model.n_states))
    going_on = np.empty(states.shape[:2])
    for step in range(steps):
        going_on[:, step] = totals = arriving.sum(axis=1)
        if not totals.all():
            raise HMMError(f"sequence {totals.argmin()} is certain to end within {step} more steps")
        states[:, step] = arriving / totals[:, None]
        arriving = states[:, step] @ model.transitions
    survival = np.ones_like(going_on) if model.end is None else going_on.cumprod(axis=1)
    return [Forecast(*pair, model) for pair in zip(states, survival)]


class Filter:
    """Filtering of a stream in constant memory. An observation that is refused changes nothing."""

    probabilities: Floats
    """(K,): P(present state = i | observations so far); before the first one, the model's start."""
    log_likelihood: float
    """log P(observations so far), with no end term."""

    def __init__(self, model: HMM) -> None:
        require_model(model)
        self.model, self.probabilities, self.log_likelihood, self.n_steps = model, model.start, 0.0, 0
        self._arriving = model.log_ends()[0]
        self._columns: Columns | None = None

    def update(self, observation: Any) -> Floats:
        """Take one step's observation, and return the (K,) filtered probabilities."""
        if observation is None:
            observation = [None] * self.model.emissions.n_features
        elif not isinstance(observation, float | int | str) and (row := labelled_row(observation)):
            self.extend(row)
            return self.probabilities
        if isinstance(observation, list | tuple):  # A row of features, which may mix numbers and symbols.
            observation = np.array(observation, dtype=object)
        self.extend(np.asanyarray(observation)[None])
        return self.probabilities

    def extend(self, x: Any) -> Floats:
        """Take the next T steps at once, and return their (T, K) filtered probabilities."""
        try:
            data = checked(self.model, x)
            if len(data) > 1:
                raise HMMError(f"x holds {len(data)} sequences, but a Filter follows one; for rows pass np.array(x)")
            if data.columns:
                common_columns([("an earlier step", self._columns), ("x", data.columns)], any_order=False)
            walk = Walk(self.model, data, self._arriving)
            probabilities = walk.filtered()
        except ObservationError as error:
            raise type(error)(error.cause, self.n_steps + error.step) from None
        self._arriving, self.probabilities = walk.onwards(), probabilities[-1].copy()
        self.log_likelihood += walk.log_likelihood
        self.n_steps += len(probabilities)
        self._columns = self._columns or data.columns
        return probabilities

    def forecast(self, steps: int = 1) -> Forecast:
        """The next `steps` steps."""
        return _forecasts(self.model, np.exp(self._arriving)[None], steps)[0]
