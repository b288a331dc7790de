"""From what `family=` names to emissions that fit the form of the data."""

import inspect
from typing import Any

import numpy as np

from hmmlab.arrays import Array
from hmmlab.errors import HMMError
from hmmlab.model.checks import whole_number
from hmmlab.model.emissions.base import FAMILIES, Emissions
from hmmlab.model.rules import holds_probabilities

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "spherical-gaussian": ("gaussian", {"spherical": True}),
    "tied-gaussian": ("gaussian", {"tied": True}),
    "tied-multivariate-gaussian": ("multivariate-gaussian", {"tied": True}),
    "multivariate-gaussian-mixture": ("gaussian-mixture", {"full": True}),
}


def family_names() -> list[str]:
    return sorted({*FAMILIES, *VARIANTS} - {"product"})


def neutral(family: Any, x: Array, n_states: int, /, **options: Any) -> Emissions:
    """Emissions for the raw steps `x` in which all states are alike, ready for `estimated`.

    `family` is a name, a class, an instance to take the form from, or a list of these for a product.
    """
    n_states = whole_number("n_states", n_states, 1)
    if isinstance(family, Emissions):
        if options:
            raise HMMError(f"family is an instance, which takes no options, but {', '.join(options)} was given")
        return _without_zeros(family if family.n_states == n_states else family.reordered(np.zeros(n_states, np.intp)))
    if isinstance(family, list | tuple):
        family, options = "product", {"families": family} | options
    if isinstance(family, str):
        name, implied = VARIANTS.get(family, (family, {}))
        family, options = FAMILIES.get(name, family), implied | options
    if not (isinstance(family, type) and issubclass(family, Emissions)):
        raise HMMError(f"family {family!r} is unknown; choose from {', '.join(family_names())}")
    if options:
        try:
            inspect.signature(family.from_data).bind(x, n_states, **options)
        except TypeError as error:
            raise HMMError(f"the family {family.__name__}: {error}") from None
    return family.from_data(x, n_states, **options)


def _without_zeros(form: Emissions) -> Emissions:
    """A 0 in a template is no constraint, and must neither go without pseudocounts nor be left out of the BIC."""
    zeroed = {name: p for name, p in form.parameters().items() if holds_probabilities(name) and not np.all(p)}
    return form.with_parameters({name: np.maximum(p, 1e-12) for name, p in zeroed.items()}) if zeroed else form
