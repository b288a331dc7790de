"""A model's parameters as labelled tables."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hmmlab.arrays import Floats, Ints
from hmmlab.display import DIGITS, Table, counted, shown
from hmmlab.model.frames import Columns, listed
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
    """The symbols, names or indices of the C entries. Empty if a state has a single number."""
    subject: str = ""
    """The column of data that the parameter describes, if it belongs to a one-column part of a product."""

    @property
    def title(self) -> str:
        return f"{self.name} of {shown(self.subject)}" if self.subject else self.name

    @property
    def probabilities(self) -> bool:
        return holds_probabilities(self.name)


def blocks(emissions: "Emissions", columns: Columns | None = None) -> Iterator[Block]:
    """`columns` names the features."""
    parts = getattr(emissions, "parts", [emissions])
    names, remaining = iter(emissions.parameters()), iter(columns or ())
    for part in parts:
        features = list(itertools.islice(remaining, part.n_features))
        subject = features[0] if len(features) == 1 < len(parts) else ""
        for given in part.parameters().values():
            values = np.asarray(given, float)
            entries = getattr(part, "symbols", None) or _entry_names(part, values.shape[1:], features)
            yield Block(next(names), values.reshape(len(values), -1), entries, subject * (entries != features))


def _entry_names(family: "Emissions", shape: tuple[int, ...], features: list[str]) -> list[str]:
    """Such as "0,speed,angle": the index along each axis of a state's parameter, or the feature that it stands for."""
    axes: list[Sequence[Any]] = [range(size) for size in shape]
    # What the axes of a user's family mean is not known, and those of a categorical one are symbols.
    if features and type(family).__module__.startswith("hmmlab.") and not hasattr(family, "symbols"):
        components = int("weights" in family.parameter_names)
        axes[components:] = [features] * len(axes[components:])
    return [",".join(map(str, index)) for index in itertools.product(*axes)] if axes else []


def model_tables(model: "Chain") -> list[Table]:
    names, emissions = model.state_names, getattr(model, "emissions", None)
    title = f"{type(model).__name__} with {counted(model.n_states, 'state')}"
    if columns := getattr(model, "columns", None):
        title += f" for the column{'s' * (len(columns) > 1)} {listed(columns)}"
    moves = _table(Block("transitions", model.transitions, names), names, "to ")
    ends = {"start": model.start} | ({} if model.end is None else {"end": model.end})
    rows = [[row[0], *extra, *row[1:]] for row, *extra in zip(moves.rows, *ends.values())]
    chain = Table(title + _cut(names), ["state", *ends, *moves.header[1:]], rows)
    return [chain] + ([] if emissions is None else emission_tables(emissions, names, columns))


def emission_tables(emissions: "Emissions", names: Sequence[Any] = (), columns: Columns | None = None) -> list[Table]:
    """Parameters with one number for each state share a table."""
    family, found = type(emissions).__name__, list(blocks(emissions, columns))
    if not found:
        return [Table(f"{family} emissions")]
    names, single = names or range(emissions.n_states), [block for block in found if not block.columns]
    found = [block for block in found if block.columns]
    if single:
        values, titles = np.hstack([block.values for block in single]), [block.title for block in single]
        found.insert(0, Block("emissions", values, titles))
    return [_table(block, names)._replace(title=f"{family} {block.title}{_cut(names)}") for block in found]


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
