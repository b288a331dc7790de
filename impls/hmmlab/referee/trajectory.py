"""EM, update after update: the reference's trajectory, and each backend's own beside it."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hmmlab.model.hmm import HMM
from hmmlab.referee.contestant import Contestant
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import FLOAT32_ONLY, NOT_JUDGED, WRONG, Verdict


def trajectory(truth: Truth, updates: int) -> Iterator[Truth]:
    """The reference after 0, 1, ..., `updates` updates, as far as they have one right answer. None is kept."""
    yield truth
    for _ in range(updates):
        if truth.doubt("em"):
            return
        assert truth.updated is not None
        truth = Truth(truth.updated, truth.data)
        yield truth


class Follower:
    """A backend that makes each update from its own last model. Those after the first share one time limit."""

    def __init__(self, contestant: Contestant, model: HMM, updates: int) -> None:
        self.contestant, self.updates = contestant, updates
        self.model: HMM | None = model
        """None once there is nothing to go on from."""
        self.history: list[float] = []
        """The log-likelihoods of its models: its own, or the reference's where it gives none."""
        self._verdicts: list[Verdict] = []
        self._seconds: list[float] = []

    def follow(self, step: Truth) -> None:
        """Make the next update, or after the last one score its result. `step` is where the reference stands."""
        model, self.model = self.model, None
        if model is None:
            return
        if len(self._verdicts) < self.updates:
            if not (reason := step.doubt("em") or self._out_of_time()):
                begin = time.monotonic()
                self._update(step, model)
                self._seconds.append(time.monotonic() - begin)
                return
            self._verdicts.append(Verdict(NOT_JUDGED, detail=reason))
        if self.history:
            verdict, scores = self.contestant.trial("log-likelihood", step, model)
            scores = scores if well_formed(verdict, scores) else Truth(model, step.data).scores
            self.history.append(step.data.total(np.asarray(scores, float)))

    def _out_of_time(self) -> str:
        limit = self.contestant.timeout
        return f"its time limit of {limit:g} s was used up" if limit and sum(self._seconds[1:]) > limit else ""

    def _update(self, step: Truth, model: HMM) -> None:
        verdict, given = self.contestant.trial("em", step, model)
        if not well_formed(verdict, given):
            self._verdicts.append(verdict)
            return
        if self._verdicts and not verdict.right and all(earlier.verdict != WRONG for earlier in self._verdicts):
            # EM can magnify earlier rounding. The update is right if it is right from where the backend stood.
            own = Truth(model, step.data)
            doubt = own.doubt("em")
            verdict = Verdict(NOT_JUDGED, detail=doubt) if doubt else self.contestant.trial("em", own)[0]
        self._verdicts.append(verdict)
        self.history.append(Truth(model, step.data).log_likelihood if given[0] is None else float(given[0]))
        self.model = given[1]

    def verdict(self) -> Verdict:
        """On its first update that failed or was far off, taking the excusable last; else on its least accurate one."""
        if doubtful := [(n, each) for n, each in enumerate(self._verdicts, 1) if each.failed or each.undecided]:
            number, verdict = min(doubtful, key=lambda pair: (pair[1].undecided, pair[1].verdict == FLOAT32_ONLY))
            return replace(verdict, detail=f"update {number}: {verdict.detail}")
        if not (right := [verdict for verdict in self._verdicts if verdict.right]):
            return self._verdicts[0]
        others = [verdict.detail for verdict in self._verdicts if not verdict.right]
        detail = f"{len(right)} of {self.updates} updates; then {others[0]}" if others else ""
        return replace(max(right, key=lambda verdict: verdict.error or 0.0), detail=detail)


def well_formed(verdict: Verdict, answer: object) -> bool:
    """Whether there was an answer, of the right type and shape."""
    return answer is not None and (verdict.tolerance is not None or not verdict.failed)
