"""The result of `hl.compare`."""

import html
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from hmmlab.arrays import Floats, Ints
from hmmlab.errors import HMMError
from hmmlab.referee.verdicts import (
    FLOAT32_ONLY,
    MISSING,
    NOT_JUDGED,
    REFERENCE,
    UNSUPPORTED,
    WRONG,
    Verdict,
    verdict_table,
)


@dataclass(eq=False, repr=False)
class Comparison:
    """A verdict for each backend and quantity. It prints as a table, and iterates over `rows`."""

    reference: str
    log_likelihood: float
    """The reference's."""
    required: bool
    """Whether the backends were asked for by name, so that one that answers nothing spoils the agreement."""
    rows: list[Verdict] = field(default_factory=list)
    histories: dict[str, Floats] = field(default_factory=dict)
    """By backend: the log-likelihood after 0, 1, 2, ... of its own EM updates."""
    paths: dict[str, Ints] = field(default_factory=dict)
    """By backend: its Viterbi path, all sequences end to end."""
    own: str | None = None
    """The name in `rows` of the model object that was given in place of an `HMM`. It too must answer."""
    note: str = ""
    """On how the model was read. The summary ends with it."""
    reproducer: Callable[[Verdict, float], str] = field(kw_only=True)

    @property
    def agree(self) -> bool:
        """Some answer was compared with the reference, none failed, and each backend that had to be was compared."""
        return any(row.right for row in self.rows) and not self._dissenters()

    @property
    def compared(self) -> list[str]:
        """The backends that answered."""
        return _backends(row for row in self.rows if row.right or row.verdict in (WRONG, FLOAT32_ONLY, REFERENCE))

    @property
    def summary(self) -> str:
        return f"{self._finding()} {self.note}".strip()

    def _finding(self) -> str:
        if dissenters := self._dissenters():
            return f"Not in agreement with {self.reference}: {', '.join(map(self._blamed, dissenters))}."
        if not (agreeing := _backends(row for row in self.rows if row.right)):
            return f"Nothing was compared with {self.reference}."
        return f"In agreement with {self.reference}: {', '.join(map(self._credited, agreeing))}."

    def reproduction(self, backend: str | None = None, quantity: str | None = None, seconds: float = 10) -> str:
        """A script that shows the first such failure, on the smallest input found in about `seconds`."""
        for row in self.rows:
            if row.failed and backend in (None, row.backend) and quantity in (None, row.quantity):
                return self.reproducer(row, seconds)
        failures = ", ".join(f"{row.backend} on {row.quantity}" for row in self.rows if row.failed)
        raise HMMError(f"there is no such failure to reproduce; what failed: {failures or 'nothing'}")

    def _of(self, backend: str) -> list[Verdict]:
        return [row for row in self.rows if row.backend == backend]

    def _credited(self, backend: str) -> str:
        """Its name, with what was found right if that is not all that it was asked, and the precision if float32."""
        rows = self._of(backend)
        right = [row for row in rows if row.right]
        limits = [f"{', '.join(row.quantity for row in right)} only"] * (len(right) < len(rows))
        limits += ["in float32"] * any(row.precision == "float32" for row in right)
        return f"{backend} ({'; '.join(limits)})" if limits else backend

    def _blamed(self, backend: str) -> str:
        """Its name, with the reason unless that is a plain failure."""
        rows = self._of(backend)
        failures = {row.verdict for row in rows if row.failed}
        if not failures and (undecided := [row for row in rows if row.undecided]):
            return f"{backend} (off by as much as {undecided[0].precision} rounding can cause)"
        if not failures:
            verdicts = {row.verdict for row in rows}
            reason = MISSING if MISSING in verdicts else "answered nothing" if UNSUPPORTED in verdicts else NOT_JUDGED
            return f"{backend} ({reason})"
        if failures == {FLOAT32_ONLY}:
            return f"{backend} ({FLOAT32_ONLY})"
        return f"{backend} (in float32)" if any(row.precision == "float32" for row in rows if row.failed) else backend

    def _dissenters(self) -> list[str]:
        """Those that failed or were far off, and those that had to be compared and were not, where any could be."""
        needed = _backends(row for row in self.rows if self.required or row.backend == self.own)
        absent = set(needed) - set(self.compared)
        judged = any(row.right for row in self.rows)
        return _backends(
            row
            for row in self.rows
            if row.failed or row.undecided or (row.backend in absent and (judged or row.verdict != NOT_JUDGED))
        )

    def _shown(self) -> Iterator[Verdict]:
        """The rows, with one line for a backend that says the same on every quantity and was not compared."""
        for name in _backends(self.rows):
            rows = self._of(name)
            alike = len({(row.verdict, row.detail) for row in rows}) == 1 and rows[0].error is None
            yield from [replace(rows[0], quantity="all")] if alike and len(rows) > 1 else rows

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.rows)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        return f"{verdict_table(self._shown())}\n\n{self.summary}"

    def _repr_html_(self) -> str:
        return f"{verdict_table(self._shown(), 'html')}<p>{html.escape(self.summary)}</p>"


def _backends(rows: Iterable[Verdict]) -> list[str]:
    return list(dict.fromkeys(row.backend for row in rows))
