"""Telling a sound optimum from one that owes its likelihood to a vanishing variance."""

from enum import IntEnum

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.mixture import GaussianMixture
from hmmlab.model.emissions.multivariate import MultivariateGaussian
from hmmlab.model.rules import Rules

FEW_STEPS = 2.5
"""Beyond the features that a covariance spans."""
NARROW = 1e-3
"""As a share of the widest state's variance, or of the determinant of its covariance."""


class Flaw(IntEnum):
    NONE = 0
    SPURIOUS = 1
    """A narrow state sits on two or three values that chance put close together."""
    FLOORED = 2


def flaw(emissions: Emissions, occupancy: Floats, rules: Rules) -> Flaw:
    if emissions.on_floor(rules).any():
        return Flaw.FLOORED
    return Flaw(any(_spurious(part, occupancy) for part in getattr(emissions, "parts", [emissions])))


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
