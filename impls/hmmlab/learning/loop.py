"""The one EM loop: for every method, and for data in memory, in files or on a cluster."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hmmlab.engines.native.inplace import updated_in_place
from hmmlab.learning.leaps import FIRST_REACH, leap
from hmmlab.learning.methods import Method
from hmmlab.learning.update import log_prior
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.sharding.stores import Store

ROUNDING = 1e-9
"""A relative fall of the objective beyond this is no rounding error."""


@dataclass(slots=True, eq=False)
class Run:
    """Where a fit stands. Climbing on from here gives what climbing without a pause would have."""

    model: HMM
    history: list[float] = field(default_factory=list)
    """The objective after 0, 1, 2, ... updates; the last entry scores `model`."""
    stop_reason: str | None = None
    previous: HMM | None = None
    """The model before the last update, from which a leap takes its direction."""
    reach: float = FIRST_REACH
    score: float = 0.0
    """The objective without priors."""
    expected: Any = None
    """The last E-step's result."""


@dataclass(slots=True, eq=False)
class Climber:
    store: Store
    method: Method
    rules: Rules
    least_gain: float | None
    """An update that gains less ends the run."""
    leaps: bool = False
    """Whether every third update is extrapolated."""
    in_place: Any = None
    """The data, if they are in memory and the updates are plain ones by the native engine."""

    def begin(self, run: Run) -> None:
        """Do the E-step that a new or reloaded run lacks."""
        run.expected = self.store.sum(self.method.expect, run.model)
        run.score = run.expected.log_likelihood
        run.history = run.history or [self.objective(run.model, run.score)]

    def climb(self, run: Run, max_iter: int, watch: Callable[[Run], None] | None = None, final: bool = False) -> Run:
        """Update until the gain is too small or there are `max_iter` updates in all.

        A `final` run is never taken up again, so its last model needs only a score.
        """
        if not run.history and self.in_place:
            self._dash(run, max_iter)
        if run.expected is None:
            self.begin(run)
        store, method, history = self.store, self.method, run.history
        while len(history) <= max_iter and run.stop_reason is None:
            model = method.update(run.model, run.expected, self.rules)
            if not (self.leaps and len(history) % 3 == 0 and self._leapt(run, model)):
                expected = run.expected if final and len(history) == max_iter else store.sum(method.expect, model)
                score = store.sum(method.score, model) if expected is run.expected else expected.log_likelihood
                self._advance(run, model, expected, score)
                self._judge(run)
            if watch is not None:
                watch(run)
        return run

    def objective(self, model: HMM, score: float) -> float:
        rules = self.rules
        return score + log_prior(model, rules) if rules.pseudocounts or rules.priors else score

    def _judge(self, run: Run) -> None:
        history = run.history
        if self.least_gain is not None and not (gain := history[-1] - history[-2]) > self.least_gain:
            run.stop_reason = "tol" if gain >= -ROUNDING * (abs(history[-2]) + 1) else "fell"

    def _dash(self, run: Run, updates: int) -> None:
        """Make the first updates in place, if the engine can. They are the same to the last bit."""
        least = -math.inf if self.least_gain is None else self.least_gain
        if done := updated_in_place(run.model, self.in_place, self.rules, updates, least):
            model, expected, history = done
            run.model, run.expected, run.score, run.history = model, expected, history[-1], history
            if len(run.history) > 1:
                self._judge(run)

    def _advance(self, run: Run, model: HMM, expected: Any, score: float) -> None:
        history = run.history
        # One statement without a call, so that Ctrl-C cannot part a model from its score.
        run.previous, run.model, run.expected, run.score, history[len(history) :] = (
            run.model,
            model,
            expected,
            score,
            [self.objective(model, score)],
        )

    def _leapt(self, run: Run, following: HMM) -> bool:
        """Go further than `following` along the path of the last two updates, if that gains."""
        assert run.previous is not None
        model, length = leap(run.previous, run.model, following, run.reach, self.rules)
        expected = None if model is None else self.store.sum(self.method.expect, model)
        if model is None or expected is None or not self.objective(model, expected.log_likelihood) > run.history[-1]:
            run.reach = max(length / 4, FIRST_REACH) if length > 1 else run.reach
            return False
        self._advance(run, model, expected, expected.log_likelihood)
        run.reach = max(run.reach, 4 * length)
        return True
