"""The catalogue: every kind of case for every family, seeded and named."""

import zlib
from collections.abc import Iterable

import numpy as np

from hmmlab.arrays import Array
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked
from hmmlab.model.checks import whole_number
from hmmlab.model.emissions.precomputed import Precomputed
from hmmlab.model.hmm import HMM
from hmmlab.referee.cases import Case, Maker, Question
from hmmlab.referee.families import FAMILIES
from hmmlab.referee.kinds import KINDS


def catalogue(
    families: str | Iterable[str] = tuple(FAMILIES), *, end: bool = True, missing: bool = True, seed: int = 0
) -> list[Case]:
    """The cases of `families`, with or without end probabilities and missing values."""
    names = list(families) if isinstance(families, Iterable) and not isinstance(families, str) else [families]
    if not names or not all(isinstance(name, str) and name in FAMILIES for name in names):
        raise HMMError(f"families must be some of {', '.join(FAMILIES)}; not {families!r}")
    allowed, cases = {"": True, "end": end, "missing": missing}, []
    for name in dict.fromkeys(names):
        for kind in KINDS:
            if allowed[kind.needs] and kind.suits(name, FAMILIES[name]):
                # Each case has a stream of its own, so a new case changes no other.
                rng = np.random.default_rng([whole_number("seed", seed, 0), zlib.crc32(f"{name}/{kind.name}".encode())])
                question = kind.build(Maker(FAMILIES[name], rng))
                model, sequences = _tabled(*question) if FAMILIES[name].tabled else question
                cases.append(Case(name, kind, model, checked(model, sequences)))
    return cases


def _tabled(model: HMM, sequences: list[Array]) -> Question:
    emissions = model.emissions
    encoded = map(emissions.encode, sequences)
    tables = [np.where(emissions.missing(x)[:, None], np.nan, emissions.log_density(x)) for x in encoded]
    return model.unchecked(emissions=Precomputed(model.n_states)), tables
