"""What the referee says about one answer."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from hmmlab.display import table

AGREES = "agrees"
TIED = "another optimal path"
WRONG = "wrong"
FLOAT32_ONLY = "right to float32"
INVALID = "invalid model"
RAISED = "raised"
TIMED_OUT = "timed out"
UNSUPPORTED = "unsupported"
MISSING = "missing"
REFERENCE = "reference"
NOT_JUDGED = "not judged"
RIGHT = AGREES, TIED
FAILED = WRONG, FLOAT32_ONLY, INVALID, RAISED, TIMED_OUT


@dataclass(frozen=True)
class Verdict:
    """One backend's outcome on one quantity."""

    verdict: str
    error: float | None = None
    """Absolute: in nats for a log-likelihood or a path, in probability for posteriors. Infinite for NaN."""
    tolerance: float | None = None
    sequence: int | None = None
    step: int | None = None
    """The first step of `sequence` at which a wrong answer is wrong."""
    detail: str = ""
    backend: str = ""
    quantity: str = ""
    precision: str = "float64"
    """The one at which the answer was judged."""

    @property
    def right(self) -> bool:
        return self.verdict in RIGHT

    @property
    def failed(self) -> bool:
        return self.verdict in FAILED

    @property
    def undecided(self) -> bool:
        """An answer too far off to agree, though rounding alone could be why."""
        return self.verdict == NOT_JUDGED and self.error is not None

    @property
    def note(self) -> str:
        """`detail`, after the place if there is one."""
        places = [f"sequence {self.sequence}"] * bool(self.sequence) + [f"from step {self.step}"] * (
            self.step is not None
        )
        return f"{', '.join(places)}: {self.detail}" if places else self.detail

    def record(self) -> dict[str, Any]:
        """The fields as strict JSON holds them: an error that is not finite becomes None."""
        fields = {"backend": self.backend, "quantity": self.quantity} | asdict(self)
        return fields | {"error": self.error if self.error is not None and math.isfinite(self.error) else None}


def verdict_table(rows: Iterable[Verdict], style: str = "simple") -> str:
    def size(number: float | None) -> str:
        return "" if number is None else f"{number:.1e}" if number else "0"

    body = [(row.backend, row.quantity, row.verdict, size(row.error), size(row.tolerance), row.note) for row in rows]
    return table(("backend", "quantity", "verdict", "error", "tolerance", ""), body, style)
