"""Decoded states as rows, segments, BED or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.formats.data import Data
from hmmlab.formats.sheets import Sheet
from hmmlab.formats.spelling import inert
from hmmlab.model.checks import Label


@dataclass(eq=False)
class Decoded:
    data: Data
    state_names: Sequence[Label]
    states: Ints
    posteriors: Floats | None = None
    """(T, K), which only rows need."""
    all_posteriors: bool = False

    def rows(self) -> Sheet:
        """The input's rows in its order, with the state and its posterior added."""
        assert self.posteriors is not None
        sheet = self._input()
        sheet.add_labels(sheet.free_name("state"), self.state_names, self._by_row(self.states))
        sheet.add(sheet.free_name("posterior"), self._confidence(self.posteriors))
        for state, name in enumerate(self.state_names if self.all_posteriors else ()):
            sheet.add(sheet.free_name(f"posterior_{name}"), self._by_row(self.posteriors[:, state]).clip(max=1))
        return sheet

    def segments(self) -> Sheet:
        """Runs of one state, by their first and last steps, counted from 1 in each sequence."""
        data, sheet = self.data, Sheet.like(self.data)
        sequence, begin, end = self._runs()
        sheet.add_labels("sequence", data.names(), sequence)
        sheet.add("first", begin - data.starts[sequence] + 1)
        sheet.add("last", end - data.starts[sequence])
        sheet.add_labels("state", self.state_names, self.states[begin])
        if data.intervals is not None:
            sheet.add("start", data.intervals[begin, 0])
            sheet.add("end", data.intervals[end - 1, 1])
        elif data.table and data.table.headers and data.time_column is not None:
            title = data.table.headers[0][data.time_column] or "row"
            for side, steps in (("first", begin), ("last", end - 1)):
                rows = steps if data.rows is None else data.rows[steps]
                sheet.add_cells(f"{side}_{title}", data.table.cells[data.time_column].gather(rows))
        return sheet

    def bed(self) -> Sheet:
        sheet, (sequence, begin, end) = Sheet(bed=True), self._runs()
        sheet.add("chrom", _bed_names(self.data.names()).gather(sequence))
        for name, bounds in zip(("start", "end"), self._bounds(sequence, begin, end)):
            sheet.add(name, bounds)
        sheet.add("name", _bed_names(self.state_names).gather(self.states[begin]))
        return sheet

    def record(self) -> dict[str, Any]:
        names = np.array(self.state_names, dtype=object)
        if self.posteriors is None:
            sequence, begin, end = self._runs()
            fields = (
                np.array(self.data.names())[sequence],
                *self._bounds(sequence, begin, end),
                names[self.states[begin]],
            )
            runs = zip(*(column.tolist() for column in fields))
            return {"segments": [dict(zip(("sequence", "start", "end", "state"), run)) for run in runs]}
        record = {"states": names[self._by_row(self.states)], "posterior": self._confidence(self.posteriors)}
        return record | ({"posteriors": self._by_row(self.posteriors)} if self.all_posteriors else {})

    def _input(self) -> Sheet:
        data, sheet = self.data, Sheet.like(self.data)
        if data.table:
            for n, cells in enumerate(data.table.cells):
                sheet.add_cells(data.table.headers[0][n] if data.table.headers else f"x{n + 1}", cells)
            return sheet
        sequence = np.repeat(np.arange(len(data.lengths)), data.lengths)
        sheet.add_labels("sequence", data.names(), sequence)
        sheet.add("step", np.arange(len(sequence)) - data.starts[sequence] + 1)
        for n, values in enumerate(data.values.reshape(len(sequence), -1).T):
            sheet.add_values(f"x{data.columns[n]}" if data.format == "npy" else "symbol", values)
        return sheet

    def _confidence(self, posteriors: Floats) -> Floats:
        return self._by_row(np.take_along_axis(posteriors, self.states[:, None], axis=1)[:, 0]).clip(max=1)

    def _by_row(self, per_step: Array) -> Array:
        return per_step if self.data.rows is None else per_step[np.argsort(self.data.rows)]

    def _bounds(self, sequence: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints]:
        """Runs as BED counts them: on the chromosome if the file says where its steps are, and else in steps."""
        if self.data.intervals is not None:
            return self.data.intervals[begin, 0], self.data.intervals[end - 1, 1]
        return begin - self.data.starts[sequence], end - self.data.starts[sequence]

    def _runs(self) -> tuple[Ints, Ints, Ints]:
        """Each run's sequence, first step, and the step after its last."""
        fresh = np.ones(len(self.states), bool)
        fresh[1:] = self.states[1:] != self.states[:-1]
        fresh[self.data.starts] = True
        if self.data.intervals is not None:  # Nothing is known of the gaps between intervals.
            fresh[1:] |= self.data.intervals[1:, 0] > self.data.intervals[:-1, 1]
        begin = np.flatnonzero(fresh)
        return np.searchsorted(self.data.starts, begin, side="right") - 1, begin, np.append(begin[1:], len(fresh))


def _bed_names(names: Sequence[Label]) -> pl.Series:
    """BED has no quotes, and its readers split at any space."""
    return pl.Series([inert("_".join(str(name).split())) or "." for name in names])
