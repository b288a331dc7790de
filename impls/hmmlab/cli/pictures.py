"""What `--plot` draws."""

from typing import Any

import numpy as np
import polars as pl

import hmmlab as hl
from hmmlab.arrays import Array
from hmmlab.formats.data import Data
from hmmlab.plot.style import figure_file, literal

MOST_PANELS = 6


def draw(
    file: str,
    model: hl.HMM,
    data: Data,
    path: Any = None,
    *,
    fit: Any = None,
    selection: Any = None,
    posteriors: bool = True,
) -> None:
    """A panel for each of the first columns, coloured by `path` (Viterbi's by default), and one for the fit."""
    with data.located():
        path = hl.viterbi(model, data.values, lengths=data.lengths) if path is None else path
    named = data.names_of_columns
    count = min(model.emissions.n_features, MOST_PANELS)
    heights = [3.2] + [2.0] * (count - 1) + [2.2] * (fit is not None)
    times = _times(data)
    with figure_file(file, (7.5, sum(heights))) as figure:
        axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        for column, ax in enumerate(axes[:count]):
            options: dict[str, Any] = {"posteriors": posteriors and column == 0, "legend": column == 0, "times": times}
            ylabel = named[column] if named else None
            hl.plot.states(
                model, data.values, path, lengths=data.lengths, column=column, ylabel=ylabel, ax=ax, **options
            )
            if column < count - 1:
                ax.set_xlabel("")
            elif times is not None and data.table and data.time_column is not None:
                ax.set_xlabel(literal(data.table.title(data.time_column)))
        if selection is not None:
            hl.plot.selection(selection, ax=axes[-1])
        elif fit is not None:
            hl.plot.convergence(fit, ax=axes[-1])


def _times(data: Data) -> Array | None:
    """The table's column of times, if it holds rising numbers or ISO dates."""
    table, column = data.table, data.time_column
    if table is None or column is None or not (table.headers and table.headers[0][column]):
        return None
    cells = table.cells[column].str.strip_chars()[slice(None) if data.rows is None else data.rows]
    readings = (
        cells.cast(pl.Float64, strict=False),
        cells.str.to_date("%Y-%m-%d", strict=False),
        cells.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False),
    )
    for times in (reading.to_numpy() for reading in readings if not reading.has_nulls()):
        if len(times) > 1 and np.isfinite(times).all() and (times[1:] > times[:-1]).all():
            return times
    return None
