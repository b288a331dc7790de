"""A family of the user's own, in plain NumPy."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.model import checks
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.features import as_features
from hmmlab.model.emissions.sums import Sums
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import NO_DATA, Rules


class CustomEmissions(Frozen, Emissions):
    """Name the parameters and write `log_pdf`; to learn, also `sums` and `best`; to save, set `family`.

    Missing steps, frozen entries and states with no data are dealt with here. Data reach the methods as (T,) floats,
    or as (T, n_features), in which a step that is only partly observed holds NaN.
    """

    checks_parameters = False

    def __init__(self, *values: Any, **named: Any) -> None:
        """Takes the `parameter_names` and then the `setting_names`, in order or by keyword."""
        names, given = (*self.parameter_names, *self.setting_names), len(values) + len(named)
        fields = dict(zip(names, values)) | named
        if not self.parameter_names or given != len(names) or fields.keys() != set(names):
            raise HMMError(f"{type(self).__name__} takes {', '.join(names) or 'what its parameter_names list'}")
        for name in self.parameter_names:
            fields[name] = checks.numbers(name, fields[name], 1, 2, 3, 4)
            if len(fields[name]) != len(fields[names[0]]):
                raise HMMError(f"{name} has {len(fields[name])} states, but {names[0]} has {len(fields[names[0]])}")
        self._set(**fields)

    @abstractmethod
    def log_pdf(self, x: Floats) -> ArrayLike:
        """(T, K): log P(x[t] | state t = i)."""

    def sums(self, x: Floats, weights: Floats) -> ArrayLike:
        """Sufficient statistics of `x` under (T, K) weights, as an array that adds up over blocks of steps."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no sums method")

    def best(self, name: str, sums: Floats) -> ArrayLike:
        """The value of parameter `name` that makes `sums` most likely, while the others are as in `self`."""
        raise UnsupportedError(f"{type(self).__name__} cannot be learned: it has no best method")

    def encode(self, x: Array) -> Floats:
        return as_features(x, self.n_features)

    def log_density(self, x: Array) -> Floats:
        values, seen = self._observed(x)
        logs = np.zeros((len(x), self.n_states))
        if len(values):
            with np.errstate(divide="ignore", invalid="ignore"):
                table = np.asarray(self.log_pdf(values), np.float64)
            label = f"{type(self).__name__}.log_pdf"
            checks.require_shape(f"the result of {label}", table, (len(values), self.n_states), "steps and states")
            if not table.max() < np.inf:
                step, state = np.argwhere(~(table < np.inf))[0]
                raise HMMError(f"{label} is {table[step, state]} for {values[step]} in state {state}")
            logs[seen] = table
        return logs

    def statistics(self, x: Array, weights: Floats) -> Sums:
        values, seen = self._observed(x)
        weights = weights[seen]
        return Sums(weights.sum(axis=0), np.asarray(self.sums(values, weights), np.float64) if len(values) else 0.0)

    def updated(self, statistics: Sums, rules: Rules) -> Self:
        """One parameter after another, each at its best beside the others, so that freezing any keeps EM climbing."""
        if wanted := [name for name in self.parameter_names if name in rules.priors or name in rules.pseudocounts]:
            raise UnsupportedError(f"{type(self).__name__} takes no prior or pseudocounts on {', '.join(wanted)}")
        (weight, sums), better = statistics.items, self
        used = weight >= NO_DATA
        for name, old in self.parameters().items() if used.any() else ():
            with np.errstate(divide="ignore", invalid="ignore"):
                new = np.array(better.best(name, sums), np.float64)
            label = f"{type(self).__name__}.best({name!r})"
            checks.require_shape(label, new, old.shape, name)
            new[~used] = old[~used]
            new = rules.keep_frozen(name, old, new)
            checks.require(label, new, np.isfinite(new), "must be finite")
            better = better.unchecked(**{name: new})
        return better

    def _observed(self, x: Floats) -> tuple[Floats, Any]:
        """The steps that are not missing, and where they stand."""
        missing = self.missing(x)
        seen = ~missing if missing.any() else slice(None)
        return x[seen, 0] if self.n_features == 1 else x[seen], seen
