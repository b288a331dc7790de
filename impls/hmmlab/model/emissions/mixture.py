"""Several Gaussians in each state."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.errors import HMMError
from hmmlab.model import checks
from hmmlab.model.emissions import mixing
from hmmlab.model.emissions.base import MOST_UPDATES, Emissions, settled
from hmmlab.model.emissions.gaussian import Gaussian, flag
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.emissions.sums import Sums
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import Prior, Rules

MOST_COMPONENTS = 1_000_000


class GaussianMixture(Frozen, Emissions):
    """State i draws component c with probability `weights[i, c]`, and then an observation from that.

    `means` is (K, C) or (K, C, D). Give `variances` of the same shape, or (K, C, D, D) `covariances`. If `tied`,
    the components of a state have the same; if `spherical`, the features of a component have one variance.
    """

    family = "gaussian-mixture"
    setting_names = ("tied", "spherical")
    weights: Floats
    means: Floats
    variances: Floats | None
    covariances: Floats | None
    tied: bool
    spherical: bool
    _form: Gaussian | MultivariateGaussian

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        *,
        tied: bool = False,
        spherical: bool = False,
    ) -> None:
        tied, spherical = flag("tied", tied), flag("spherical", spherical)
        given = variances if covariances is None else covariances
        if given is None or (covariances is not None and (spherical or variances is not None)):
            raise HMMError("a mixture takes either variances, which may be spherical, or covariances")
        name, shares = (
            "variances" if covariances is None else "covariances",
            checks.distributions("weights", weights, 2),
        )
        centres = checks.numbers("means", means, *((2, 3) if covariances is None else (3,)))
        checks.require_shape("means", centres, shares.shape + centres.shape[2:], "weights")
        spreads = checks.numbers(name, given, 1, 2, 3, 4)
        if len(spreads) != len(shares):
            raise HMMError(f"{name} has {len(spreads)} states, but weights has {len(shares)}")
        states: list[Gaussian | MultivariateGaussian] = []
        for state, pair in enumerate(zip(centres, spreads)):
            try:
                full = covariances is not None
                states += [
                    MultivariateGaussian(*pair, tied=tied) if full else Gaussian(*pair, tied=tied, spherical=spherical)
                ]
            except HMMError as error:
                raise HMMError(f"state {state} of the mixture: {error}") from None
        fields = {"variances": None, "covariances": None, name: np.stack([getattr(each, name) for each in states])}
        self._set(weights=shares, means=centres, tied=tied, spherical=spherical, **fields)
        self._set(_form=states[0], n_features=states[0].n_features, parameter_names=("weights", "means", name))

    @classmethod
    def from_data(
        cls,
        x: Array,
        n_states: int,
        *,
        n_components: int = 2,
        full: bool = False,
        tied: bool = False,
        spherical: bool = False,
    ) -> Self:
        count = checks.whole_number("n_components", n_components, 1)
        if count * n_states > MOST_COMPONENTS:
            raise HMMError(f"n_components is {count}, but all states together take at most {MOST_COMPONENTS}")
        one = MultivariateGaussian.from_data(x, count) if full else Gaussian.from_data(x, count, spherical=spherical)
        arrays = {name: np.stack([values] * n_states) for name, values in one.parameters().items()}
        return cls(np.full((n_states, count), 1 / count), **arrays, tied=tied, spherical=spherical)

    @property
    def components(self) -> Gaussian | MultivariateGaussian:
        """One family of K * C states, in which component c of state i is state i * C + c."""
        components: Gaussian | MultivariateGaussian | None = self.memo.get("components")
        if components is None:
            arrays = {name: _flat(getattr(self, name)) for name in self._form.parameter_names}
            components = self.memo["components"] = self._form.unchecked(groups=self.n_states, **arrays)
        return components

    def encode(self, x: Array) -> Floats:
        return self._form.encode(x)

    def log_density(self, x: Array) -> Floats:
        return mixing.log_density(self.components.log_density(x), self.weights)

    def statistics(self, x: Array, weights: Floats) -> Sums:
        shares, counts = mixing.shares(self.components.log_density(x), self.weights, self._observed(x, weights))
        return Sums(counts, self.components.statistics(x, shares))

    def _observed(self, x: Floats, weights: Floats) -> Floats:
        """An empty step says nothing about the components."""
        return weights * ~self.missing(x)[:, None] if np.isnan(x[:, 0]).any() else weights

    def updated(self, statistics: Sums, rules: Rules) -> Self:
        counts, moments = statistics.items
        better = self.components.updated(moments, self._for_components(rules))
        arrays = {name: getattr(better, name).reshape(getattr(self, name).shape) for name in better.parameter_names}
        mixture = self.unchecked(weights=rules.rows("weights", counts, self.weights), **arrays)
        mixture.memo["components"] = better
        return mixture

    def estimated(self, x: Array, weights: Floats, rules: Rules, updates: int = MOST_UPDATES) -> Self:
        """Components that are all alike, which no update would part, first get a slice of their state's data."""
        if (self.means == self.means[:, :1]).all():
            shares = mixing.sliced(x, self._observed(x, weights), self.weights)
            first = Sums(shares.sum(axis=0).reshape(self.weights.shape), self.components.statistics(x, shares))
        else:
            first = self.statistics(x, weights)
        mixture = self.updated(first, rules)
        if not updates or np.count_nonzero(weights) > len(x):
            return settled(mixture, x, weights, rules, updates)
        states = [  # Along a known path, each state needs only its own steps.
            settled(mixture.reordered(np.array([i])), x[own > 0], own[own > 0, None], rules.of_state(i), updates)
            for i, own in enumerate(weights.T)
        ]
        return mixture.unchecked(
            **{name: np.concatenate([getattr(state, name) for state in states]) for name in self.parameter_names}
        )

    def _for_components(self, rules: Rules) -> Rules:
        if not (rules.frozen or rules.priors):
            return rules
        count = self.weights.shape[1]
        priors = {
            name: Prior(_flat(centre), _flat(weight.repeat(count, axis=1)))
            for name, (centre, weight) in rules.priors.items()
            if name in self._form.parameter_names
        }
        return Rules(self._flattened(rules.frozen), rules.floor, priors=priors)

    def _flattened(self, masks: Mapping[str, Mask]) -> dict[str, Mask]:
        return {name: _flat(masks[name]) for name in self._form.parameter_names if name in masks}

    def _count_free(self, name: str, free: Mask) -> int:
        return super()._count_free(name, free) if name == "weights" else self.components._count_free(name, _flat(free))

    def log_prior(self, rules: Rules) -> float:
        return rules.log_dirichlet("weights", self.weights) + self.components.log_prior(self._for_components(rules))

    def expected(self) -> Any:
        return np.einsum("kc,kc...->k...", self.weights, self.means)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        limits = self.weights.cumsum(axis=1)
        drawn = (rng.random((len(states), 1)) >= (limits / limits[:, -1:])[states]).sum(axis=1)
        return self.components.sample(states * self.weights.shape[1] + drawn, rng)

    def floor(self, x: Array) -> Floats:
        return self._form.floor(x)

    def floors_hit(self, rules: Rules) -> Ints:
        return np.asarray(self.components.floors_hit(rules).reshape(self.weights.shape).sum(axis=1))


def _flat(values: Array) -> Array:
    return values.reshape(-1, *values.shape[2:])
