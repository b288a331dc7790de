"""What someone's code says that it computes, and for which models and data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hmmlab.errors import HMMError
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.precomputed import Precomputed
from hmmlab.model.emissions.product import Product
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.cases import Case, as_given
from hmmlab.referee.catalogue import catalogue
from hmmlab.referee.families import FAMILIES

SINGLE = {"log-likelihood": "log_likelihood", "posteriors": "posteriors", "viterbi": "viterbi", "em": "em_step"}
BATCH = {"log-likelihood": "log_likelihoods", "posteriors": "batch_posteriors", "viterbi": "batch_viterbi"}
QUANTITY = {forms[quantity]: quantity for quantity in SINGLE for forms in (SINGLE, BATCH) if quantity in forms}
"""By the name of a function."""
PRECISIONS = "float32", "float64"


@dataclass(frozen=True)
class Scope:
    """The cases that one function gets."""

    families: tuple[str, ...] = ("categorical",)
    end: bool = False
    missing: bool = False
    other_families: Literal["refused", "tried", "taken"] = "tried"
    """Other families are tried on code until it names its own. Code that takes every family is never spared one."""

    def declaring(self, families: Any = None, end: Any = None, missing: Any = None) -> "Scope":
        """With those fields replaced that are not None."""
        scope = self if end is None else replace(self, end=bool(end))
        scope = scope if missing is None else replace(scope, missing=bool(missing))
        if families is None:
            return scope
        names = tuple(families) if isinstance(families, Iterable) and not isinstance(families, str) else (families,)
        if not names or not all(isinstance(name, str) and name in FAMILIES for name in names):
            raise HMMError(f"families must be some of {', '.join(FAMILIES)}; not {families!r}")
        return replace(scope, families=names, other_families="taken" if self.other_families == "taken" else "refused")

    def cases(self, seed: int) -> list[Case]:
        return catalogue(self.families, end=self.end, missing=self.missing, seed=seed)

    def lacks(self, model: HMM, data: Sequences) -> str:
        """What would have to be declared for this question to be put; empty if nothing."""
        if self.other_families == "refused" and (family := family_name(model.emissions)) not in self.families:
            return f"the family {family}"
        if model.end is not None and not self.end:
            return "end probabilities"
        return "missing values" if not self.missing and np.isnan(as_given(model.emissions, data.values)).any() else ""


TABLE_SCOPE = Scope(("categorical", "gaussian"), missing=True, other_families="taken")
"""For code that sees only the table of log densities. Gaussian cases give it entries above 0 and below -745."""
BACKEND_SCOPE = Scope(tuple(FAMILIES), end=True, missing=True, other_families="taken")
"""A backend itself refuses what it cannot do."""


@dataclass(frozen=True)
class Declaration:
    functions: dict[str, Scope]
    precision: str | None = None
    lookalikes: dict[str, str] = field(default_factory=dict)
    """For a function that is not defined, a name that may be a misspelling of it."""
    arrays: dict[str, list[str]] = field(default_factory=dict)
    """The names of the arrays that a function takes in place of a model."""

    def rounds(self) -> dict[bool | None, dict[str, Scope]]:
        """The functions by the option `batch` that selects them. A second form of a quantity has a round of its own."""
        second = {
            name: scope
            for name, scope in self.functions.items()
            if name in BATCH.values() and SINGLE[QUANTITY[name]] in self.functions
        }
        first = {name: scope for name, scope in self.functions.items() if name not in second}
        return {False: first, True: second} if second else {None: first}

    def __post_init__(self) -> None:
        if self.precision is not None and not (isinstance(self.precision, str) and self.precision in PRECISIONS):
            raise HMMError(f'the precision must be "float32" or "float64", not {self.precision!r}')


def family_name(emissions: Emissions) -> str:
    """The catalogue's name for `emissions`, or a description if it has none."""
    rng, form = np.random.default_rng(0), _form(emissions)
    for name, family in FAMILIES.items():
        if form == _form(Precomputed(2) if family.tabled else family.draw(rng, 2, 1.0)):
            return name
    return " ".join([*form[1], type(emissions).__name__])


def _form(emissions: Emissions) -> tuple[type, list[str], dict[str, int]]:
    """What code must know to read and update the parameters: their class, their ties and their numbers of axes."""
    ties = [name for name in ("tied", "spherical") if getattr(emissions, name, False)]
    arrays = {} if isinstance(emissions, Product) else emissions.parameters()
    return type(emissions), ties, {name: np.ndim(values) for name, values in arrays.items()}
