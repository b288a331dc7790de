"""Different families over the columns of one table, independent given the state."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from hmmlab.arrays import Array, Floats, Ints, Mask
from hmmlab.errors import HMMError, ObservationError
from hmmlab.model import checks
from hmmlab.model.emissions.base import MOST_UPDATES, Emissions
from hmmlab.model.emissions.named import neutral
from hmmlab.model.emissions.sums import Sums
from hmmlab.model.frozen import Frozen
from hmmlab.model.rules import Rules

T = TypeVar("T")


class Product(Frozen, Emissions):
    """Each of `parts` takes the next `n_features` columns. Encoded data are their encodings side by side.

    Parameters keep their names, unless two parts have the same: then all are numbered, as in "0.means".
    """

    family = "product"
    setting_names = ("parts",)
    parts: tuple[Emissions, ...]
    _spans: list[slice]
    _prefixes: list[str]

    def __init__(self, parts: Iterable[Emissions]) -> None:
        given = list(parts) if isinstance(parts, Iterable) else []
        if not given or not all(isinstance(part, Emissions) for part in given):
            raise HMMError("parts must be a list of families, such as [hl.Gaussian(...), hl.Categorical(...)]")
        flat = tuple(each for part in given for each in (part.parts if isinstance(part, Product) else [part]))
        for n, part in enumerate(flat):
            if part.n_states != flat[0].n_states:
                raise HMMError(f"parts[{n}] has {part.n_states} states, but parts[0] has {flat[0].n_states}")
        spans, names = _spans(part.n_features for part in flat), [name for part in flat for name in part.parameters()]
        prefixes = [f"{n}." if len(set(names)) < len(names) else "" for n in range(len(flat))]
        self._set(parts=flat, n_features=spans[-1].stop, _spans=spans, _prefixes=prefixes)
        self._set(checks_parameters=all(part.checks_parameters for part in flat))

    @classmethod
    def from_data(cls, x: Array, n_states: int, families: Sequence[Any] = ()) -> Self:
        """Each of `families` is a family for one column, or (family, columns), or (family, columns, options)."""
        if not families:
            raise HMMError('give a product as a list with a family for each column: ["gaussian", "categorical"]')
        items = list(map(_described, families))
        spans = _spans(width for _, width, _ in items)
        table = _as_table(x, spans[-1].stop)
        return cls(
            _in_columns(table, span, lambda x, family=family, options=options: neutral(family, x, n_states, **options))
            for (family, _, options), span in zip(items, spans)
        )

    @property
    def n_states(self) -> int:
        return self.parts[0].n_states

    def parameters(self) -> dict[str, Floats]:
        pairs = zip(self._prefixes, self.parts)
        return {prefix + name: values for prefix, part in pairs for name, values in part.parameters().items()}

    def with_parameters(self, parameters: Mapping[str, Floats]) -> Self:
        return type(self)(part.with_parameters(own) for part, own in zip(self.parts, self._by_part(parameters)))

    def free_parameters(self, frozen: Mapping[str, Mask] | None = None) -> int:
        return sum(part.free_parameters(own) for part, own in zip(self.parts, self._by_part(frozen or {})))

    def _by_part(self, named: Mapping[str, T]) -> list[dict[str, T]]:
        return [
            {name: named[prefix + name] for name in part.parameters() if prefix + name in named}
            for prefix, part in zip(self._prefixes, self.parts)
        ]

    def _with_rules(self, rules: Rules) -> Iterable[tuple[Emissions, Rules]]:
        floors = rules.floor or [None] * len(self.parts)
        return zip(self.parts, map(rules.within, self._prefixes, floors))

    def reordered(self, order: Ints) -> Self:
        return self.unchecked(parts=tuple(part.reordered(order) for part in self.parts))

    def encode(self, x: Array) -> Floats:
        table, columns = _as_table(x, self.n_features), np.empty((self.n_features, len(x)))
        for part, span in zip(self.parts, self._spans):
            columns[span] = _in_columns(table, span, part.encode).reshape(len(x), -1).T
        return columns.T

    def split(self, x: Floats) -> list[Array]:
        """Each part's encoded data."""
        return [part.from_columns(x[:, span]) for part, span in zip(self.parts, self._spans)]

    def missing(self, x: Array) -> Mask:
        return np.asarray(np.all([part.missing(own) for part, own in zip(self.parts, self.split(x))], axis=0))

    def coordinates(self, x: Array) -> Floats:
        return np.hstack([part.coordinates(own) for part, own in zip(self.parts, self.split(x))])

    def log_density(self, x: Array) -> Floats:
        logs = np.zeros((self.n_states, len(x)))
        for part, own in zip(self.parts, self.split(x)):
            logs += part.log_density(own).T
        return logs.T

    def statistics(self, x: Array, weights: Floats) -> Sums:
        return Sums(*(part.statistics(own, weights) for part, own in zip(self.parts, self.split(x))))

    def updated(self, statistics: Sums, rules: Rules) -> Self:
        each = zip(self._with_rules(rules), statistics.items)
        return self.unchecked(parts=tuple(part.updated(sums, own) for (part, own), sums in each))

    def estimated(self, x: Array, weights: Floats, rules: Rules, updates: int = MOST_UPDATES) -> Self:
        each = zip(self._with_rules(rules), self.split(x))
        return self.unchecked(parts=tuple(part.estimated(data, weights, own, updates) for (part, own), data in each))

    def log_prior(self, rules: Rules) -> float:
        return sum(part.log_prior(own) for part, own in self._with_rules(rules))

    def expected(self) -> list[Any]:
        return [part.expected() for part in self.parts]

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        """Floats, or objects if a part has symbols that are not numbers."""
        drawn = [part.sample(states, rng) for part in self.parts]
        numeric = all(values.dtype.kind in "fiub" for values in drawn)
        return np.column_stack(drawn if numeric else [values.astype(object) for values in drawn])

    def floor(self, x: Array) -> list[Any]:
        return [part.floor(own) for part, own in zip(self.parts, self.split(x))]

    def floors_hit(self, rules: Rules) -> Ints:
        return np.asarray(np.sum([part.floors_hit(own) for part, own in self._with_rules(rules)], axis=0))


def _described(item: Any) -> tuple[Any, int, dict[str, Any]]:
    match item:
        case [family, width]:
            return family, checks.whole_number("a family's columns", width, 1), {}
        case [family, width, Mapping() as options]:
            return family, checks.whole_number("a family's columns", width, 1), dict(options)
        case [*_]:
            raise HMMError(f"family holds {item!r}, but takes (family, columns) or (family, columns, options)")
    return item, item.n_features if isinstance(item, Emissions) else 1, {}


def _spans(widths: Iterable[int]) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(itertools.accumulate(widths, initial=0))))


def _as_table(x: Array, width: int) -> Array:
    table = x[:, None] if x.ndim == 1 else x
    if table.shape[1:] != (width,):
        raise HMMError(f"x has shape {x.shape}, but the product of families needs (steps, {width})")
    return table


def _in_columns(table: Array, span: slice, read: Callable[..., T]) -> T:
    """Call `read` on some columns, and name them in its errors."""
    single = span.stop - span.start == 1
    place = f"column {span.start}" if single else f"the part that starts at column {span.start}"
    try:
        return read(table[:, span.start] if single else table[:, span])
    except ObservationError as error:
        raise ObservationError(f"{error.cause}, in {place}", error.step) from None
    except HMMError as error:
        raise type(error)(f"{place}: {error}") from None
