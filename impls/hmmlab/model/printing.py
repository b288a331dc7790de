"""A model's parameters as labelled tables."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.display import DIGITS, Table, counted, shown
from hmmlab.model.rules import holds_probabilities

if TYPE_CHECKING:
    from hmmlab.model.emissions.base import Emissions
    from hmmlab.model.hmm import Chain

MOST_ROWS, MOST_COLUMNS, LARGEST, MOST_STEPS = 20, 8, 4, 40


class Block(NamedTuple):
    """One parameter, flattened to a row for each state."""

    name: str
    values: Floats
    """(K, C)"""
    columns: Sequence[Any]
    """The symbols or the indices of the C entries. Empty if a state has a single number."""

    @property
    def probabilities(self) -> bool:
        return holds_probabilities(self.name)


def blocks(emissions: "Emissions") -> Iterator[Block]:
    parts = [part for part in getattr(emissions, "parts", [emissions]) for _ in part.parameters()]
    for part, (name, given) in zip(parts, emissions.parameters().items()):
        values = np.asarray(given, float)
        indices = (",".join(map(str, index)) for index in np.ndindex(values.shape[1:]))
        columns = getattr(part, "symbols", None) or (list(indices) if values.ndim > 1 else [])
        yield Block(name, values.reshape(len(values), -1), columns)


def model_tables(model: "Chain") -> list[Table]:
    names, emissions = model.state_names, getattr(model, "emissions", None)
    title = f"{type(model).__name__} with {counted(model.n_states, 'state')}"
    moves = _table(Block("transitions", model.transitions, names), names, "to ")
    ends = {"start": model.start} | ({} if model.end is None else {"end": model.end})
    rows = [[row[0], *extra, *row[1:]] for row, *extra in zip(moves.rows, *ends.values())]
    chain = Table(title + _cut(names), ["state", *ends, *moves.header[1:]], rows)
    return [chain] + ([] if emissions is None else emission_tables(emissions, names))


def emission_tables(emissions: "Emissions", names: Sequence[Any] = ()) -> list[Table]:
    """Parameters with one number for each state share a table."""
    family, found = type(emissions).__name__, list(blocks(emissions))
    if not found:
        return [Table(f"{family} emissions")]
    names, single = names or range(emissions.n_states), [block for block in found if not block.columns]
    found = [block for block in found if block.columns]
    if single:
        values, columns = np.hstack([block.values for block in single]), [block.name for block in single]
        found.insert(0, Block("emissions", values, columns))
    return [_table(block, names)._replace(title=f"{family} {block.name}{_cut(names)}") for block in found]


def _table(block: Block, names: Sequence[Any], prefix: str = "") -> Table:
    """Wide probabilities show the largest of each row, and other wide parameters their first columns."""
    values, more = block.values[:MOST_ROWS], len(block.columns) - MOST_COLUMNS
    if more > 0 and block.probabilities:
        header = [f"the likeliest of {len(block.columns)}" + " next states" * bool(prefix)]
        rows = [[_largest(row, block.columns)] for row in values]
    else:
        header = [prefix + shown(column) for column in block.columns[:MOST_COLUMNS]] + [f"{more} more"] * (more > 0)
        rows = [row + ["..."] * (more > 0) for row in values[:, :MOST_COLUMNS].tolist()]
    digits = DIGITS if block.probabilities else telling_digits(values, DIGITS)
    return Table("", ["state", *header], [[shown(name), *row] for name, row in zip(names, rows)], digits)


def _largest(row: Floats, columns: Sequence[Any]) -> str:
    return ", ".join(f"{shown(columns[n])} ({row[n]:.3g})" for n in np.argsort(-row, kind="stable")[:LARGEST] if row[n])


def _cut(names: Sequence[Any]) -> str:
    return f" (the first {MOST_ROWS} states)" * (len(names) > MOST_ROWS)


def telling_digits(values: Floats, least: int) -> int:
    """Enough to tell the states apart in each column, even on a large offset."""
    size, spread = np.abs(values).max(axis=0), np.ptp(values, axis=0)
    differing = spread > 1e-13 * size
    return max(least, 2 + int(np.log10((size[differing] / spread[differing]).max(initial=1))))


def path_text(states: Ints | list[Ints], names: Sequence[Any]) -> str:
    """The states of a short path; of a long one, the first runs of equal states and the length."""
    if isinstance(states, list):
        more = f" | ... ({len(states)} sequences)" * (len(states) > 3)
        return " | ".join(path_text(each, names) for each in states[:3]) + more
    if len(states) <= MOST_STEPS:
        return " ".join(shown(names[state]) for state in states)
    edges = np.flatnonzero(np.r_[True, states[1:] != states[:-1], True])
    runs = [f"{shown(names[states[first]])}*{stop - first}" for first, stop in itertools.pairwise(edges[:7])]
    return " ".join(runs + ["..."] * (len(edges) > 7)) + f" ({len(states)} steps in {counted(len(edges) - 1, 'run')})"
