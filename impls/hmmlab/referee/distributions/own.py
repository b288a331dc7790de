"""A family of the user's own: its density stands, and its update is held to that density.

We know neither the constraints on its parameters, such as ties or sums, nor what it hides besides the state. So the
rivals of an update are the family's own updates under slightly other weights, which obey whatever it obeys.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from hmmlab.arrays import Array, Floats
from hmmlab.errors import HMMError
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.custom import CustomEmissions
from hmmlab.model.rules import Rules
from hmmlab.referee.distributions.entry import Collapsed, Distribution

SAMPLE = 4096
"""An update must be a maximum on any data, so this many evenly spaced steps are enough to try it on."""
SPREAD = 0.01
"""The share of each step that all states get in that trial, so that none is empty or collapses."""
GAIN, SETTLED = 1e-8, 1e-13
"""As shares of the objective: a gain that rounding cannot explain, and one at which repeated updates are done."""
MOST_UPDATES, MOST_DIRECTIONS = 300, 32
NUDGES = (0.3, 0.03, 0.003) * 3


class Own(Distribution):
    def log_density(self, emissions: Emissions, x: Array) -> Floats:
        return emissions.log_density(x)

    def cancelled(self, emissions: Emissions, x: Array) -> Floats:
        return np.zeros((len(x), emissions.n_states))

    def estimate(self, emissions: Emissions, x: Array, weights: Floats) -> Emissions:
        """The family's own update, unless that is shown to be no maximum; then the one that a search finds."""
        rules, every = Rules(floor=emissions.floor(x)), -(-len(x) // SAMPLE)
        update = _Objective(x, weights, rules).update(emissions)
        if update.on_floor(rules).any():
            raise Collapsed
        sample = _Objective(x[::every].copy(), weights[::every].copy(), rules)
        spread = SPREAD / emissions.n_states * (emissions.log_density(sample.x) > -np.inf)
        trial = replace(sample, weights=sample.weights + spread)
        with contextlib.suppress(HMMError):  # Repeated updates may collapse, which shows nothing.
            if sample(update) == -np.inf < sample(emissions) or _stops_short(trial, emissions):
                return _searched(sample, emissions, update)
        return update


@dataclass(frozen=True)
class _Objective:
    """The expected log density of a step."""

    x: Array
    weights: Floats
    rules: Rules

    def __call__(self, emissions: Emissions) -> float:
        try:
            table = np.where(self.weights > 0, emissions.log_density(self.x), 0.0)
        except HMMError:
            return -np.inf
        return float(np.nan_to_num((self.weights * table).sum() / len(self.x), nan=-np.inf, neginf=-np.inf))

    def update(self, emissions: Emissions) -> Emissions:
        return emissions.updated(emissions.statistics(self.x, self.weights), self.rules)

    def rivals(self, emissions: Emissions, nudge: float, seed: int) -> Iterator[Emissions]:
        """Updates under weights that are nudged one way and the other. So is the start, in case it is only echoed."""
        for size in nudge, -nudge:
            rng, start = np.random.default_rng(seed), emissions
            weights = self.weights * (1 + size * rng.uniform(-1, 1, self.weights.shape))
            with contextlib.suppress(HMMError, TypeError):  # The constructor may refuse, or take other arguments.
                named = emissions.parameters().items()
                start = start.with_parameters({k: v * (1 + size / 100 * rng.uniform(-1, 1, v.shape)) for k, v in named})
            yield replace(self, weights=weights).update(start)


def _stops_short(objective: _Objective, emissions: Emissions) -> bool:
    """Whether repeated updates lose, or settle on a slope. One update of a family that hides more need not arrive."""
    score = objective(emissions)
    if isinstance(emissions, CustomEmissions) and _best_moves_again(objective, emissions):
        return True
    for _ in range(MOST_UPDATES):
        emissions, before = objective.update(emissions), score
        score = objective(emissions)
        if not np.isfinite(score) or emissions.on_floor(objective.rules).any():
            return False
        if (gain := (score - before) / (1 + abs(score))) < SETTLED:
            pairs = (sorted(map(objective, objective.rivals(emissions, size, n))) for n, size in enumerate(NUDGES))
            return gain < -GAIN or any(low < score < high - GAIN * (1 + abs(score)) for low, high in pairs)
    return False


def _best_moves_again(objective: _Objective, emissions: CustomEmissions) -> bool:
    """Where the sums do not depend on the parameters, nothing else is hidden, and `best` must arrive at once."""
    sums, later = (each.statistics(objective.x, objective.weights) for each in (emissions, objective.update(emissions)))
    for name in emissions.parameter_names if np.array_equal(sums.items[1], later.items[1]) else ():
        others = {key: np.ones(values.shape, bool) for key, values in emissions.parameters().items() if key != name}
        once = emissions.updated(sums, Rules(others))
        if objective(once.updated(sums, Rules(others))) > objective(once) + GAIN * (1 + abs(objective(once))):
            return True
    return False


def _searched(objective: _Objective, old: Emissions, update: Emissions) -> Emissions:
    """The numerical maximum along the directions in which the family's own updates differ."""
    base = max(update, old, key=objective)
    count = min(sum(values.size for values in old.parameters().values()), MOST_DIRECTIONS)
    pairs = [(old, update), *(tuple(objective.rivals(base, NUDGES[0], seed)) for seed in range(count))]

    def moved(steps: Floats) -> Emissions:
        shifts = ({k: v - other.parameters()[k] for k, v in one.parameters().items()} for one, other in pairs)
        parameters = base.parameters()
        for step, shift in zip(steps, shifts):
            parameters = {name: values + step * shift[name] for name, values in parameters.items()}
        return base.with_parameters(parameters)

    def loss(steps: Floats) -> float:
        try:
            return -objective(moved(steps))
        except HMMError:
            return np.inf

    found = scipy.optimize.minimize(loss, np.zeros(len(pairs)), method="SLSQP", options={"ftol": SETTLED})
    return moved(found.x) if found.fun < -objective(base) else base
