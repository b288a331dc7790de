"""What a fit returns. Everything but the model and its scores is worked out when it is asked for."""

import html
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.display import counted
from hmmlab.learning.resolution import Resolution
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules, holds_probabilities
from hmmlab.model.statistics import Statistics

UNUSED = 0.01
"""A state that is expected at fewer steps than this has no data."""

_STOPS = {
    "tol": "converged after {n}",
    "max_iter": "not converged: stopped at max_iter, after {n}",
    "fell": "not converged: the objective fell after {n}",
    "interrupted": "not converged: interrupted after {n}",
}


@dataclass(slots=True, eq=False, repr=False)
class Fit:
    model: HMM
    log_likelihood: float
    """Of `model`, weighted by sequence, without priors, and jointly with any known states."""
    history: Floats
    """The objective after 0, 1, 2, ... updates; the last entry scores `model`."""
    stop_reason: str
    """"tol", "max_iter", "fell" (a faulty family or backend) or "interrupted"."""
    n_observations: float
    """The steps that are not missing, each counted by the weight of its sequence."""
    _first: HMM
    _rules: Rules
    _expected: Any
    _notes: list[str] = field(default_factory=list)
    """What `hl.fit` has to say about its search."""
    _resolution: Resolution | None = None
    _excess: float = 0.0
    """The part of `log_likelihood` that lies above the data's resolution."""

    @property
    def converged(self) -> bool:
        return self.stop_reason == "tol"

    @property
    def n_updates(self) -> int:
        return len(self.history) - 1

    @property
    def unused_states(self) -> list[int]:
        """The states that no step was assigned to. Another library's update does not tell."""
        if not isinstance(self._expected, Statistics):
            return []
        return list(np.flatnonzero(self._expected.occupancy < UNUSED * min(self.n_observations, 1)).tolist())

    @property
    def floored_states(self) -> list[int]:
        """The states in use with a variance at the floor."""
        return sorted(
            set(np.flatnonzero(self.model.emissions.on_floor(self._rules)).tolist()) - set(self.unused_states)
        )

    @property
    def n_parameters(self) -> int:
        """The free ones: neither frozen, nor 0 from the start, nor fixed by a sum of 1."""
        first = self._first
        fixed = {
            name: self._rules.frozen.get(name, False) | ((values == 0) & holds_probabilities(name))
            for name, values in first.parameters().items()
        }
        moves = (~fixed["transitions"]).sum(axis=1) + (~fixed["end"] if "end" in fixed else 0)
        rows = np.append(moves, (~fixed["start"]).sum())
        return int(np.maximum(rows - 1, 0).sum()) + first.emissions.free_parameters(fixed)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_observations or 1) - 2 * self.log_likelihood

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the model, as sentences."""
        notes = [] if self.converged else [self._stop()]
        for states, note in (
            (self.unused_states, "unused, with no step assigned"),
            (self._twins(), "the same as an earlier state, so fewer states would fit as well"),
            (self.floored_states, "constant, with a variance at the floor, which inflates the likelihood, AIC and BIC"),
        ):
            if states:
                names = ", ".join(repr(self.model.state_names[state]) for state in states)
                notes.append(f"state{'s' * (len(states) > 1)} {names}: {note}")
        if self._saw_no_transition():
            notes.append("no sequence has two steps, so the transitions were not learned; one sequence is np.array(x)")
        return notes + self._notes

    def _saw_no_transition(self) -> bool:
        learned = self.model.n_states > 1 and self.model.end is None and "transitions" not in self._rules.frozen
        return learned and isinstance(self._expected, Statistics) and not self._expected.transitions.any()

    def _twins(self) -> list[int]:
        arrays = [self.model.transitions, *self.model.emissions.parameters().values()]
        if len(arrays) == 1:  # A ready table tells the states apart by itself.
            return []
        rows = np.hstack([np.reshape(values, (self.model.n_states, -1)) for values in arrays])
        twins = {n for n, row in enumerate(rows) if np.isclose(rows[:n], row, 1e-9, 0).all(axis=1).any()}
        return sorted(twins - set(self.unused_states))

    def _stop(self) -> str:
        return _STOPS[self.stop_reason].format(n=counted(self.n_updates, "update"))

    def _lines(self) -> list[str]:
        size = f"{self.n_parameters} free parameters, {self.n_observations:.12g} observations"
        return [
            f"Fit of {counted(self.model.n_states, 'state')}, {self._stop()}",
            f"log-likelihood {self.log_likelihood:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f} ({size})",
            *[f"warning: {note}" for note in self.warnings[not self.converged :]],
        ]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        title, *lines = map(html.escape, self._lines())
        return f"<p><strong>{title}</strong><br>{'<br>'.join(lines)}</p>{self.model._repr_html_()}"
