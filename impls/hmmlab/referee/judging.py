"""An answer against the truth. Every comparison is written so that NaN fails it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmlab.arrays import Array, Floats, Ints
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.referee.distributions import log_density
from hmmlab.referee.rounding import FLOAT64, VACUOUS, Precision, allowances, state_shares, update_rounding
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import AGREES, NOT_JUDGED, TIED, WRONG, Verdict

VACUOUS_SHARE = 1e-3
"""To be within this share of a log-likelihood is no agreement."""
LOG_RANGE = 1e3
"""A log density counts as off by at most this, so that -inf for a weightless observation counts for nothing."""


class Malformed(Exception):
    """An answer of the wrong type or shape."""


@dataclass(frozen=True)
class _Tolerance:
    precision: Precision
    scores: Floats
    """(N,): in nats, for a log-likelihood."""
    paths: Floats
    """(N,): in nats, for what a path loses against the best."""
    probabilities: Floats
    """(N,)"""
    most: float = np.inf
    """For anything in an update."""

    def convincing(self, truth: Truth) -> "_Tolerance":
        """No wider than what a user would call agreement."""
        scores = np.minimum(self.scores, VACUOUS + VACUOUS_SHARE * abs(truth.scores))
        paths, probabilities = np.minimum([self.paths, self.probabilities], VACUOUS)
        return _Tolerance(self.precision, scores, paths, probabilities, VACUOUS)


def judge(quantity: str, truth: Truth, answer: Any, precision: Precision = FLOAT64) -> Verdict:
    """`answer` is what the backend's method for `quantity` returns.

    An error that rounding could cause is never wrong, and a large one is never agreement: such an answer is not judged.
    """
    logs, probabilities = truth.tolerances if precision is FLOAT64 else allowances(truth, precision)
    tolerance, judged = _Tolerance(precision, logs, logs, probabilities), _JUDGES[quantity]
    try:
        with np.errstate(all="ignore"):
            verdict = judged(truth, answer, tolerance.convincing(truth))
            if not verdict.right and (lenient := judged(truth, answer, tolerance)).right:
                detail = f"{precision.name} rounding alone could cause its error of {verdict.error:.2g}"
                verdict = Verdict(NOT_JUDGED, verdict.error, verdict.tolerance, detail=detail)
            elif not verdict.right:
                verdict = lenient
    except Malformed as error:
        verdict = Verdict(WRONG, np.inf, detail=str(error))
    return replace(verdict, precision=precision.name)


def numbers(answer: Any, shape: tuple[int, ...]) -> Floats:
    """`answer` as a float64 array of `shape`."""
    try:
        array = np.asarray(answer)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "fiub":
        raise Malformed(f"returned {' '.join(repr(answer).split())[:60]}, not numbers of shape {shape}")
    if array.shape != shape:
        raise Malformed(f"returned shape {array.shape}, not {shape}")
    return array.astype(np.float64)


def _scores(truth: Truth, answer: Any, tolerance: _Tolerance) -> Verdict:
    scores = numbers(answer, truth.scores.shape)
    errors = _errors(scores, truth.scores)
    verdict, n = _worst(errors, tolerance.scores)
    return verdict if verdict.right else replace(verdict, sequence=n, detail=_versus(scores[n], truth.scores[n]))


def _posteriors(truth: Truth, answer: Any, tolerance: _Tolerance) -> Verdict:
    right = truth.posteriors
    given = numbers(answer, right.shape)
    errors = _errors(given, right)
    ratio = tolerance.probabilities.repeat(truth.data.lengths)[:, None]
    # An error in logs is a factor on a probability, so no rounding makes a large one vanish or a small one large.
    scaled = right * np.where(given > right, ratio, 1 - 1 / (1 + ratio))
    allowed = np.where(right > 0, np.maximum(scaled, np.minimum(ratio, VACUOUS)), tolerance.precision.rounded_zero)
    verdict, _ = _worst(errors, allowed)
    if verdict.right:
        return verdict
    step = int((errors > allowed).any(axis=1).argmax())
    state = (errors[step] / allowed[step]).argmax()
    return _at(verdict, truth, step, f"state {state} has {_versus(given[step, state], right[step, state])}")


def _path(truth: Truth, answer: Any, tolerance: _Tolerance) -> Verdict:
    states, score = _pair(answer, "(states, score)")
    path = numbers(states, truth.path.shape)
    if not (valid := np.isin(path, np.arange(truth.model.n_states))).all():
        return _at(Verdict(WRONG, np.inf), truth, int(valid.argmin()), f"{path[valid.argmin()]:g} is no state index")
    best, given = _terms(truth, truth.path), _terms(truth, path.astype(np.intp))
    offsets, differs = truth.data.offsets, path != truth.path
    verdict, n = _worst(abs(np.add.reduceat(best - given, offsets[:-1])), tolerance.paths)
    if not verdict.right:
        # The fault starts with the first detour that has lost by the time it meets the best path again.
        span = slice(offsets[n], offsets[n + 1])
        met = np.append(~differs[span][:-1], True)
        lost = int((met & (abs((best - given)[span].cumsum()) > tolerance.paths[n])).argmax())
        step = offsets[n] + np.flatnonzero(np.append(True, met[:lost]))[-1]
        return _at(verdict, truth, step, f"the path scores {_versus(given[span].sum(), best[span].sum())}")
    if score is not None and not (gap := abs(float(numbers(score, ())) - given.sum())) <= tolerance.scores.sum():
        detail = f"the path is optimal, but its score is given as {_versus(score, given.sum())}"
        return Verdict(WRONG, float(gap), float(tolerance.scores.sum()), detail=detail)
    return replace(verdict, verdict=TIED) if differs.any() else verdict


def _terms(truth: Truth, path: Ints) -> Floats:
    """(T,): what each step adds to log P(x, path)."""
    (start, transitions, end), data = truth.model.logs(), truth.data
    first, last = data.offsets[:-1], data.offsets[1:] - 1
    terms = transitions[np.roll(path, 1), path]
    terms[first] = start[path[first]]
    terms[last] += end[path[last]]
    return np.asarray(terms + truth.table[np.arange(len(path)), path])


def _update(truth: Truth, answer: Any, tolerance: _Tolerance) -> Verdict:
    """Each state is judged as closely as its expected count determines it, so an unused state may hold anything."""
    score, model = _pair(answer, "(log-likelihood, model)")
    right, counts = truth.updated, truth.statistics
    assert right is not None
    if not isinstance(model, HMM):
        raise Malformed(f"returned {type(model).__name__}, not an hl.HMM")
    if _shapes(model) != _shapes(right):
        raise Malformed(f"returned parameters of shapes {_shapes(model)}, not {_shapes(right)}")
    ratio = min(2 * tolerance.probabilities.max(), tolerance.most)  # Of two counts.

    def rows(name: str, given: Floats, wanted: Floats, totals: Floats | float) -> Verdict:
        return _rows(name, given, wanted, np.asarray(ratio / np.minimum(totals, 1)), tolerance.precision)

    leaving = counts.transitions.sum(axis=1) + (0 if right.end is None else counts.end)
    verdicts = [
        rows("start", model.start, right.start, 1.0),
        rows("transitions", model.transitions, right.transitions, leaving[:, None]),
        _emissions(truth, model, right, ratio, tolerance),
    ]
    if model.end is not None and right.end is not None:
        verdicts.append(rows("end", model.end, right.end, leaving))
    if isinstance(model.emissions, Categorical) and isinstance(right.emissions, Categorical):
        emitted = truth.posteriors[~right.emissions.missing(truth.data.values)].sum(axis=0)[:, None]
        verdicts.append(rows("probs", model.emissions.probs, right.emissions.probs, emitted))
    if score is not None:
        total = np.array([counts.log_likelihood])
        scored = _worst(_errors(numbers(score, ())[None], total), tolerance.scores.sum(keepdims=True))[0]
        if not scored.right:
            verdicts.append(replace(scored, detail=f"the log-likelihood is {_versus(score, total[0])}"))
    return max(verdicts, key=lambda verdict: (verdict.failed, verdict.error))


def _rows(name: str, given: Floats, right: Floats, allowed: Floats, precision: Precision) -> Verdict:
    judged = np.broadcast_to(allowed < 1, right.shape)
    zeroed = (right == 0) | ((given == 0) & (right > precision.not_zero))
    verdict, worst = _worst(np.where(judged, _errors(given, right), 0), np.where(zeroed, precision.zero, allowed))
    return verdict if verdict.right else replace(verdict, detail=_entry(name, given, right, worst))


def _emissions(truth: Truth, model: HMM, right: HMM, ratio: float, tolerance: _Tolerance) -> Verdict:
    """Emissions of any family and in any units are compared by the log density that they give the state's data."""
    x, counts, precision = truth.data.values, truth.posteriors.sum(axis=0), tolerance.precision
    shares = state_shares(truth)
    given, logs = log_density(model.emissions, x), log_density(right.emissions, x)
    errors = (shares * np.minimum(_errors(given, logs), LOG_RANGE)).sum(axis=0)
    allowed = ratio * (1 + x[0].size) + update_rounding(truth, precision)
    allowed = np.minimum(allowed, tolerance.most) / np.minimum(counts, 1)
    revived = np.where((logs == -np.inf) & (given > np.log(precision.zero)), np.exp(given), 0).max(axis=0)
    errors = np.where(allowed < 1, [errors, revived], 0)
    verdict, worst = _worst(errors, np.array([allowed, np.full_like(allowed, precision.zero)]))
    if verdict.right:
        return verdict
    state, entries = worst % len(counts), []
    for (name, values), wanted in zip(model.emissions.parameters().items(), right.emissions.parameters().values()):
        gaps = np.nan_to_num(_errors(values, wanted) / (abs(values) + abs(wanted)))
        if len(gaps) == len(counts):
            gaps[np.arange(len(gaps)) != state] = 0
        entries.append((gaps.max(), _entry(name, values, wanted, int(gaps.argmax()))))
    return replace(verdict, detail=max(entries)[1])


def _shapes(model: HMM) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in model.parameters().items()}


def _pair(answer: Any, form: str) -> tuple[Any, Any]:
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise Malformed(f"returned {type(answer).__name__}, not the pair {form}")
    return answer


def _errors(given: Array, right: Array) -> Floats:
    return np.where(given == right, 0.0, np.nan_to_num(abs(given - right), nan=np.inf, posinf=np.inf))


def _worst(errors: Floats, allowed: Floats) -> tuple[Verdict, int]:
    """The verdict on the largest error beyond its tolerance, else on the largest of all; and its flat index."""
    beyond = ~(errors <= allowed)
    index = int(np.where(beyond, errors, -1).argmax() if beyond.any() else errors.argmax())
    return Verdict(WRONG if beyond.any() else AGREES, float(errors.flat[index]), float(allowed.flat[index])), index


def _at(verdict: Verdict, truth: Truth, step: int, detail: str) -> Verdict:
    sequence = int(np.searchsorted(truth.data.offsets, step, side="right")) - 1
    return replace(verdict, sequence=sequence, step=int(step - truth.data.offsets[sequence]), detail=detail)


def _entry(name: str, given: Floats, right: Floats, index: int) -> str:
    place = [int(n) for n in np.unravel_index(index, right.shape)]
    return f"{name}{place} is {_versus(given.flat[index], right.flat[index])}"


def _versus(given: float, right: float) -> str:
    """Both numbers, with digits enough to tell them apart."""
    digits = next((n for n in range(4, 15) if f"{given:.{n}g}" != f"{right:.{n}g}"), 15) + 2
    return f"{given:.{digits}g}, not {right:.{digits}g}"


_JUDGES: dict[str, Callable[[Truth, Any, _Tolerance], Verdict]] = {
    "log-likelihood": _scores,
    "posteriors": _posteriors,
    "viterbi": _path,
    "em": _update,
}
