"""What a reader of data is asked for, and what it returns."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hmmlab.arrays import Array, Ints, Mask
from hmmlab.errors import HMMError, ImpossibleSequenceError, ObservationError
from hmmlab.model.checks import Label
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences, as_sequences

if TYPE_CHECKING:
    from hmmlab.formats.table import Table

Kind = Literal["numbers", "labels", "either"] | tuple[Label, ...]
"""What a column must hold. A tuple is a model's symbols."""


@dataclass(frozen=True)
class Request:
    """The user's options, and what the model needs. None leaves a choice to the reader."""

    kinds: Sequence[Kind] = ("either",)
    """One for each column, or one for all."""
    n_columns: int | None = None
    columns: Sequence[str] = ()
    sequence_column: str | None = None
    state_column: str | None = None
    state_names: tuple[Label, ...] = ()
    """The model's, which the column of known states must keep to."""
    fitted_columns: Sequence[str] = ()
    """The columns that the model was fitted on."""
    fitted_sequence_column: str | None = None
    format: str | None = None
    fitted_format: str | None = None
    one_sequence: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None
    """The words for a missing value, in place of the usual ones."""
    file_order: bool = False
    alphabet: str | None = None
    """Of FASTA: "dna" or "protein"."""

    def kind(self, column: int) -> Kind:
        return self.kinds[column if len(self.kinds) > 1 else 0]

    def check_unsplit(self, name: str) -> None:
        """For a file that does not tell sequences apart."""
        if self.fitted_sequence_column and not self.one_sequence:
            cause = f"the model's sequences were told apart by {shown(self.fitted_sequence_column)}, which is not here"
            raise HMMError(f"{name}: {cause}; pass --sequence-column, or --one-sequence if the file holds just one")

    @property
    def symbols(self) -> tuple[Label, ...]:
        return tuple(symbol for kind in self.kinds if isinstance(kind, tuple) for symbol in kind)


@dataclass(eq=False)
class Data:
    """The observations in one file."""

    name: str
    format: str
    values: Array
    """All steps end to end: numbers with NaN for a missing one, or labels with None."""
    lengths: Ints
    place: Callable[[int], str]
    """Where a step stands in the file, such as "line 7"."""
    columns: list[str] = field(default_factory=list)
    """The names of the observed columns, if the file has any."""
    sequence_column: str | None = None
    sequence_names: list[str] | None = None
    states: Array | None = None
    """The known state of each step, or None."""
    table: "Table | None" = None
    rows: Ints | None = None
    """The row of `table` that holds each step, where sequences are interleaved or the newest row is first."""
    time_column: int | None = None
    """The column of `table` that says when each step was."""
    intervals: Ints | None = None
    """(T, 2): each step's start and end on a chromosome, counted as in BED."""
    unit: str = "step"
    """What a step is, such as "word" or "base"."""
    notes: list[str] = field(default_factory=list)
    """What the reader left out, chose or doubts, for the user to check."""

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def names_of_columns(self) -> list[str]:
        """`columns` if they are names, and nothing if they are numbers."""
        return [] if self.format == "npy" or (self.table and not self.table.headers) else self.columns

    def names(self) -> list[str]:
        """The sequences' names, or their numbers from 1."""
        return self.sequence_names or [str(n + 1) for n in range(len(self.lengths))]

    def missing(self) -> Mask:
        """Which of `values` are None or NaN."""
        none = np.equal(self.values, np.array(None)) if self.values.dtype == object else False
        labels_alone = self.values.dtype == object and self.values.ndim == 1
        return np.asarray(none if labels_alone else none | (self.values != self.values))

    def summary(self) -> dict[str, Any]:
        return {"columns": self.columns, "n_steps": len(self.values), "n_sequences": len(self.lengths)}

    def checked(self, model: HMM) -> Sequences:
        """For several calls on the same data, which then share one check."""
        return as_sequences(model.emissions.encode, self.values, self.lengths)

    @contextlib.contextmanager
    def located(self) -> Iterator[None]:
        """Make the library's complaints about a step name the file and line."""
        try:
            yield
        except ObservationError as error:
            place = self.place(int(self.starts[error.sequence]) + error.step)
            outcome = ", so the sequence has probability 0" if isinstance(error, ImpossibleSequenceError) else ""
            cause = re.sub(r"(?<= in column )\d+(?= [^']*$)", lambda n: shown(self.columns[int(n[0])]), error.cause)
            raise HMMError(f"{self.name}, {place}: {cause}{outcome}") from None
        except HMMError as error:
            if type(error) is not HMMError:
                raise
            raise HMMError(f"{self.name}: {error}") from None


def has_suffix(name: str, suffixes: str) -> bool:
    """`suffixes` is a pattern such as "csv|tsv". A compressor's suffix may follow."""
    return re.search(rf"\.({suffixes})(\.(gz|bgz|bz2|xz|zst))?$", name, re.IGNORECASE) is not None


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listing(names: Sequence[object], most: int = 12) -> str:
    """Names for a message of one line."""
    return ", ".join(shown(name) for name in names[:most]) + (", ..." if len(names) > most else "")


def line_ranges(lines: Iterable[int], word: str = "line") -> str:
    """Such as "lines 1-3, 17"."""
    numbers = np.unique(np.fromiter(lines, int))
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1)[:8] + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:8]]
    more = f" and {len(runs[8]):,} more" if len(runs) > 8 else ""
    return f"{word}{'s' * (len(numbers) > 1)} {', '.join(spans)}{more}"


def shown(cell: object) -> str:
    return repr(cell[:40] + "..." if isinstance(cell, str) and len(cell) > 43 else cell)
