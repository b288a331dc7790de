"""Emission families, one a file. Importing them enters them in `base.FAMILIES`."""

from hmmlab.model.emissions import (
    bernoulli,
    categorical,
    gaussian,
    mixture,
    multinomial,
    multivariate,
    poisson,
    precomputed,
    product,
)

__all__ = [
    "bernoulli",
    "categorical",
    "gaussian",
    "mixture",
    "multinomial",
    "multivariate",
    "poisson",
    "precomputed",
    "product",
]
