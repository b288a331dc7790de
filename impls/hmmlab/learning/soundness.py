"""Telling a sound optimum from one that owes its likelihood to a vanishing variance."""

from typing import NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Mask
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules

FEW_STEPS = 2.5
"""Beyond the features that a covariance spans."""
NARROW = 1e-3
"""As a share of the widest state's variance, or of the determinant of its covariance."""


class Flaw(NamedTuple):
    """The lesser ranks first."""

    collapses: float
    """States that collapsed on a few steps, as an outlier makes one do in every run; infinite if any did on more."""
    spurious: bool
    """A narrow state sits on two or three values that chance put close together."""


def collapsed(model: HMM, blank: HMM, rules: Rules) -> Mask:
    """(K,): the states on more floors than all the data are, which may have constant or collinear features."""
    return model.emissions.floors_hit(rules) > blank.emissions.floors_hit(rules)


def flaw(model: HMM, blank: HMM, occupancy: Floats, rules: Rules) -> Flaw:
    steps, parts = occupancy[collapsed(model, blank, rules)], getattr(model.emissions, "parts", [model.emissions])
    if len(steps):
        return Flaw(len(steps) if steps.max() < 1 + FEW_STEPS else np.inf, False)
    return Flaw(0, any(_spurious(part, occupancy) for part in parts))


def _spurious(emissions: Emissions, occupancy: Floats) -> bool:
    if not isinstance(emissions, Gaussian | MultivariateGaussian | GaussianMixture):
        return False
    arrays = emissions.parameters()
    steps = (occupancy[:, None] * arrays.get("weights", 1.0)).ravel()
    if "covariances" in arrays:
        span, widths = emissions.n_features, np.linalg.slogdet(arrays["covariances"])[1].reshape(len(steps), -1)
    else:
        span, widths = 1, np.log(arrays["variances"]).reshape(len(steps), -1)
    return bool((widths[steps < span + FEW_STEPS] < widths.max(axis=0) + np.log(NARROW)).any())
