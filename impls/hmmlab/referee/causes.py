"""The likely cause of a failure: a slip that gives the same wrong answers, or else what the failed case is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmlab.referee.cases import Case
from hmmlab.referee.slips import right_answer, slips
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import FLOAT32_ONLY, INVALID, RAISED, WRONG, Verdict

SMALL_WORK = 20_000
"""Steps times states squared, up to which slips are tried."""

UNDERFLOW = "underflow: probabilities are multiplied until they leave the range of floats. Add their logs instead"
LOST_STATE = (
    "a state is lost for good once it falls far behind the best one, though later data favour it. Rescaling at each "
    "step does this at the end of the floats' range, and so do exp(logs - logs.max()) @ A and pruning; it is right on "
    "ordinary data and wrong on change-point models. Keep the log of each state's value, and take a log-sum-exp for "
    "each target state"
)
FLOOR = "a floor or a small constant makes probabilities of 0, or tiny ones, larger. Let log 0 be -inf"
ZERO_LOGS = "a probability of 0 leads to 0 / 0, log 0 or -inf - -inf"
NO_COUNTS = "a state with no expected counts leads to 0 / 0. Keep its old values; any valid ones are accepted"
DENSITY = "a density underflows before its log is taken. Compute log densities directly"
CUT_OFF = "small probabilities or counts are cut off, or a constant is added to them"
ROUNDED = "scores are rounded, held in a lower precision or compared with a tolerance"
RAW_SQUARES = "squares of raw values cancel. Subtract the mean before squaring"
FIXED_FLOOR = "a fixed floor or constant is applied to variances, whatever the data's units"
FLOAT32 = "it is right to float32 and no further"
BY_KIND = {
    "nearly-tied": ROUNDED,
    "close-calls": ROUNDED,
    "modest-margins": ROUNDED,
    "unused-move": "a probability whose expected count is 0 does not become 0",
    "outlier": DENSITY,
    "many-features": DENSITY,
    "offset": RAW_SQUARES,
    "modest-offset": RAW_SQUARES,
    "small-units": FIXED_FLOOR,
    "modest-units": FIXED_FLOOR,
    "large-counts": "a power or a factorial overflows, or is approximated. Use logs and lgamma",
    "rare-state": CUT_OFF,
    "long-memory": "evidence reaches back only so far, as with a window, a fixed lag or separate blocks",
    "round-lengths": "something goes wrong at the border of a block",
    "many-sequences": "only some of the sequences are counted",
    "very-long": "shorter sequences pass, so there is a limit on length or a fault at the border of a block",
    "many-symbols": "symbols above 127 or 255, or symbols that never occur, are mishandled",
    "mixed-units": "a matrix is regularised or cut off at its largest scale, whatever each feature's units",
    "two-tied": "ties are broken at each step separately, which mixes two best paths",
}


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    truth: Truth
    verdict: Verdict
    answer: Any


def by_cause(trials: Sequence[Trial]) -> list[tuple[str, list[Trial]]]:
    """The failures in groups that seem to share a cause, which is empty where none shows."""
    runs: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        runs.setdefault((trial.verdict.quantity, trial.case.family), []).append(trial)
    groups: dict[tuple[str, str], list[Trial]] = {}
    known: dict[Case, str] = {}  # From other functions, which often share code.
    for (quantity, _), run in runs.items():
        ordinary = [trial for trial in run if trial.case.kind.group == "ordinary"]
        causes: list[str] = []
        basic = False  # A slip, or a failure on an ordinary case, is enough to explain all that follow.
        for failure in (trial for trial in run if trial.verdict.failed):
            if failure.verdict.verdict == FLOAT32_ONLY:
                groups.setdefault((FLOAT32, ""), []).append(failure)
                continue
            if not basic:
                found, other = "" if any(causes) else _slip(failure, ordinary), known.get(failure.case, "")
                guess = found or _pattern(failure, causes)
                causes.append(other if other and guess in ("", LOST_STATE) else guess)
                basic = bool(found) or failure in ordinary
                known.setdefault(failure.case, causes[-1])
            groups.setdefault((causes[-1], "" if causes[-1] else quantity), []).append(failure)
    return [(cause, failures) for (cause, _), failures in groups.items()]


def _slip(failure: Trial, ordinary: Sequence[Trial]) -> str:
    """The slips that give the answer of `failure`, and also the answers on the `ordinary` cases."""
    truth, quantity = failure.truth, failure.verdict.quantity
    if failure.answer is None or len(truth.data.values) * truth.model.n_states**2 > SMALL_WORK:
        return ""
    if failure.case.kind.group == "fading":  # With two paths to choose from, any slip may match by chance.
        return ""
    with np.errstate(all="ignore"):
        if _gave(failure, right_answer(quantity, truth)):
            return ""
        causes = [cause for cause, answer in slips(quantity, truth) if _gave(failure, answer)]
        for trial in (trial for trial in ordinary if trial.answer is not None and causes):
            tried = list(slips(quantity, trial.truth))
            refuted = dict(tried).keys() - {cause for cause, answer in tried if _gave(trial, answer)}
            causes = [cause for cause in causes if cause not in refuted]
    return "; or ".join(dict.fromkeys(causes))


def _gave(trial: Trial, answer: Any) -> bool:
    """Whether the trial's answer is this one, leaving aside the score that comes with a path or an update."""
    if trial.verdict.quantity == "em":
        pairs = list(zip(trial.answer[1].parameters().values(), answer.parameters().values()))
    else:
        pairs = [(trial.answer[0] if trial.verdict.quantity == "viterbi" else trial.answer, answer)]
    # In float32 a probability has the absolute error of a log-likelihood.
    rough = trial.verdict.precision == "float32" and trial.verdict.quantity != "log-likelihood"
    rtol, atol = (2e-3, 1e-30) if rough else (1e-5, 1e-300)
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, rtol, atol) for a, b in pairs)


def _pattern(failure: Trial, earlier: Sequence[str]) -> str:
    """What the kind of case and the manner of failing suggest, given the causes of earlier failures."""
    verdict, kind, truth = failure.verdict, failure.case.kind, failure.truth
    if "read-only" in verdict.detail:
        return "it writes into the model's arrays, which are read-only. Copy them first"
    numerical = ("nan", "domain error", "by zero", "sums to 0", "invalid value")
    broke = verdict.verdict in (RAISED, INVALID) and any(word in verdict.detail.lower() for word in numerical)
    if not broke and (verdict.verdict != WRONG or failure.answer is None):
        return ""
    broke = broke or (verdict.error == np.inf and verdict.quantity != "viterbi")
    if kind.group == "ordinary" and not _underflows(failure):
        scale = abs(truth.scores).max() if verdict.quantity == "log-likelihood" else 1
        slight = verdict.error is not None and verdict.error < 1e-4 * scale
        return "the error is slight, as from a lower precision, rounding or a small added constant" if slight else ""
    if _underflows(failure) and (UNDERFLOW in earlier or _underflowed(failure, broke)):
        return UNDERFLOW
    if kind.name == "rare-state" and FLOOR in earlier:
        return FLOOR
    if kind.name == "tiny-close-calls" and ROUNDED in earlier:
        return ROUNDED
    if kind.name in BY_KIND and "" not in earlier:
        return BY_KIND[kind.name]
    if kind.name == "many-states" and verdict.quantity == "viterbi":
        return "some of many states are lost, as with back-pointers of 8 bits or a beam"
    if verdict.quantity == "em" and broke and (kind.name in ("one-step", "unused-state") or NO_COUNTS in earlier):
        return NO_COUNTS
    if ZERO_LOGS in earlier and broke:
        return ZERO_LOGS
    if kind.group == "fading" or kind.name == "forced-ending":
        return FLOOR if FLOOR in earlier or _too_likely(failure) else LOST_STATE
    if kind.group in ("zeros", "impossible", "unused") or kind.name == "cannot-end":
        return ZERO_LOGS if broke and not _too_likely(failure) else FLOOR
    if kind.group == "tiny":
        return FLOOR if FLOOR in earlier or _too_likely(failure) else CUT_OFF
    return ""


def _least_log(failure: Trial) -> float:
    return float(np.log(np.finfo(failure.verdict.precision).smallest_subnormal))


def _underflows(failure: Trial) -> bool:
    """Whether the probability of a sequence is near the end of the range, or past it."""
    return failure.truth.possible and bool(failure.truth.scores.min() < 0.9 * _least_log(failure))


def _underflowed(failure: Trial, broke: bool) -> bool:
    verdict, truth, least = failure.verdict, failure.truth, _least_log(failure)
    if failure.case.kind.name != "long" and failure.case.kind.group != "ordinary":
        return False
    if verdict.quantity == "viterbi":  # The path is right for as long as its probability is in range.
        return bool(0.55 < truth.scores[0] * (verdict.step or 0) / len(truth.data.values) / least < 1.1)
    return broke or (verdict.quantity == "log-likelihood" and 0.9 < failure.answer[0] / least < 1.01)


def _too_likely(failure: Trial) -> bool:
    """Whether the answer rests on something that the model rules out, or all but."""
    verdict = failure.verdict
    if verdict.quantity == "log-likelihood" and verdict.sequence is not None:
        return bool(failure.answer[verdict.sequence] > failure.truth.scores[verdict.sequence])
    return verdict.quantity == "viterbi" and verdict.error == np.inf
