"""Emission families, one a file. Importing them enters them in `base.FAMILIES`."""

from hmmlab.model.emissions import categorical, gaussian, multivariate, poisson

__all__ = ["categorical", "gaussian", "multivariate", "poisson"]
