"""The peers' known faults, and the rules by which each explains a failure.

A defect is named by its script. A lesser fault has none, since experiments/reproduce.py can write one.
"""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hmmlab.formats.rows import Row
from hmmlab.referee.truth import QUANTITIES, Truth
from hmmlab.referee.verdicts import INVALID, RAISED, WRONG, Verdict
from scoreboard import conditions

FOLDER = Path(__file__).resolve().parents[2] / "results" / "agreement" / "defects"
INTERPRETERS = {".py": sys.executable, ".R": "Rscript"}
STILL_FAILS, MENDED, BROKEN = "still fails", "passes", "did not run to its end"

LESSER = {
    "hmmlearn: underflow reported": (
        'With `implementation="scaling"`, an outlier of 38 standard deviations, some hundreds of features or an '
        "impossible sequence raises `ValueError`.",
        "It is loud, and the message names the remedy: `implementation='log'`, which is the default.",
    ),
    "hmmlearn: raw moments": (
        "Variances come from sums of x and of x squared, which cancel, so they lose digits and can turn negative.",
        "In float64 it takes data some 1e8 standard deviations from 0 to lose them all. Centre such data.",
    ),
    "hmmlearn: rare state": (
        "A diagonal or spherical variance is too small where the state's expected count is below 1e-5.",
        "The floor on the count is deliberate, and the default prior outweighs it.",
    ),
    "pomegranate: float32 weights": (
        "Mixtures and `IndependentComponents` cast the posteriors to float32, also in a float64 model.",
        "Seven digits are right.",
    ),
    "depmixS4: small probabilities": (
        "With the identity link, `fit` sets a start or emission probability below 1e-6 to 0, where it then stays.",
        "It is deliberate.",
    ),
    "HiddenMarkov: unvisited state": (
        "An update by `BaumWelch` gives NaN for a state without data.",
        "It is loud: the next iteration stops with an error, so no such model is returned unless it was the last.",
    ),
    "HiddenMarkov: one step": ("`Viterbi` raises on a sequence of one step.", "It is loud, and the input is trivial."),
    "HiddenMarkov: one state": ("`BaumWelch` raises on a model of one state.", "It is loud, and the model is trivial."),
}
"""What happens, and why it is no matter for a report of its own."""


class Rule(NamedTuple):
    fault: str
    quantities: tuple[str, ...]
    verdicts: tuple[str, ...]
    condition: Callable[[conditions.Question], bool]
    messages: tuple[str, ...] = ()
    """An exception must hold one of these, so that none of the adapter's own passes for the peer's."""

    def __str__(self) -> str:
        quantities = "any quantity" if self.quantities == QUANTITIES else " or ".join(self.quantities)
        return f"{' or '.join(self.verdicts)} on {quantities}, where {self.condition.__doc__}"

    def fits(self, verdict: Verdict, question: conditions.Question) -> bool:
        if verdict.verdict == RAISED and not any(message in verdict.detail for message in self.messages):
            return False
        return verdict.quantity in self.quantities and verdict.verdict in self.verdicts and self.condition(question)


SCORE, PATH, EM, SMOOTHING = ("log-likelihood",), ("viterbi",), ("em",), ("posteriors", "em")
SUMS = SCORE + SMOOTHING
BAD, ANY = (WRONG, INVALID), (WRONG, INVALID, RAISED)
NOT_POSITIVE = "Variances must be positive", "not positive-definite"
MET_NAN = "missing value where TRUE/FALSE needed", "Starting values not feasible", "replacement has length zero"

HMMLEARN = [
    Rule("hmmlearn_unvisited_state.py", EM, (INVALID,), conditions.state_never_left),
    Rule("hmmlearn: rare state", EM, (WRONG,), conditions.rare_gaussian_state),
    Rule("hmmlearn: raw moments", EM, BAD, conditions.far_from_zero),
]
SCALING = [
    Rule("hmmlearn: underflow reported", SUMS, (RAISED,), conditions.step_underflows, ("failed with underflow",)),
    Rule("hmmlearn_scaling_lost_state.py", SUMS, BAD, conditions.state_underflows),
]
POMEGRANATE = [
    Rule("pomegranate_one_step.py", SMOOTHING, (RAISED,), conditions.one_step, ("cannot reshape tensor of 0",)),
    Rule("pomegranate_poisson_rate_zero.py", QUANTITIES, BAD, conditions.rate_of_zero),
    Rule("pomegranate_lost_state.py", SCORE, (WRONG,), conditions.impossible),
    Rule("pomegranate_lost_state.py", SUMS, BAD, conditions.state_underflows),
    Rule("pomegranate_unvisited_state.py", EM, (INVALID,), conditions.state_without_data),
    Rule("pomegranate: float32 weights", EM, (WRONG,), conditions.mixture_to_float32),
    Rule("pomegranate_raw_moments.py", EM, ANY, conditions.far_from_zero, NOT_POSITIVE),
]
DYNAMAX = [
    Rule("dynamax_probability_floor.py", SCORE, (WRONG,), conditions.impossible),
    Rule("dynamax_probability_floor.py", SUMS, BAD, conditions.weight_below_floor),
    Rule("dynamax_small_predictions.py", SMOOTHING, BAD, conditions.small_prediction),
    Rule("dynamax_raw_moments.py", EM, BAD, conditions.far_from_zero),
]
RULES = {  # By backend. A failure goes to the first that fits.
    "hmmlearn": HMMLEARN,
    "hmmlearn-scaling": SCALING + HMMLEARN,
    "pomegranate": POMEGRANATE,
    "pomegranate-float32": POMEGRANATE,
    "dynamax": DYNAMAX,
    "dynamax-float32": DYNAMAX,
    "depmixS4": [
        Rule("depmixS4: small probabilities", EM, (WRONG,), conditions.small_probability),
        Rule("depmixS4_underflow.R", QUANTITIES, (WRONG, RAISED), conditions.step_underflows, MET_NAN),
        Rule("depmixS4_underflow.R", QUANTITIES, (WRONG, RAISED), conditions.state_underflows, MET_NAN),
    ],
    "HiddenMarkov": [
        Rule("HiddenMarkov_underflow.R", SUMS, ANY, conditions.step_underflows, MET_NAN),
        Rule("HiddenMarkov_underflow.R", SUMS, BAD, conditions.state_underflows),
        Rule("HiddenMarkov: unvisited state", EM, (INVALID,), conditions.state_without_data),
        Rule("HiddenMarkov_viterbi_zero.R", PATH, (RAISED,), conditions.last_state_ruled_out, ("With Underflow",)),
        Rule("HiddenMarkov: one step", PATH, (RAISED,), conditions.one_step, ("subscript out of bounds",)),
        Rule("HiddenMarkov: one state", EM, (RAISED,), conditions.one_state, ("non-conformable",)),
    ],
}


def explanation(verdict: Verdict, truth: Truth) -> str | None:
    """The fault of the first rule that a failed verdict meets."""
    question = conditions.Question(truth, verdict)
    with np.errstate(all="ignore"):  # A state that is ruled out gives NaN, which meets no condition.
        return next((rule.fault for rule in RULES.get(verdict.backend, []) if rule.fits(verdict, question)), None)


def rules_of(backends: Iterable[str]) -> list[Rule]:
    return list(dict.fromkeys(rule for backend in backends for rule in RULES.get(backend, [])))


def scripts(backends: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(rule.fault for rule in rules_of(backends) if rule.fault not in LESSER))


def described(script: str) -> list[str]:
    """What goes wrong, its cause and when a user meets it: the first paragraphs of the script's opening comment."""
    lines = (FOLDER / script).read_text(encoding="utf-8").splitlines()
    comment = "\n".join(line[2:] for line in itertools.takewhile(lambda line: line.startswith("#"), lines))
    what, cause, when = (" ".join(paragraph.split()) for paragraph in comment.split("\n\n")[:3])
    return [what, cause.removeprefix("Cause: "), when.removeprefix("When: ")]


def outcome(script: str, folder: Path = FOLDER) -> Row:
    """A crash also gives status 1, so the script must have printed what it expected and what it got."""
    path = folder / script
    done = subprocess.run([INTERPRETERS[path.suffix], path], capture_output=True, text=True, timeout=600)
    printed = dict(line.split(": ", 1) for line in done.stdout.splitlines() if line.startswith(("expected: ", "got: ")))
    if len(printed) < 2 or done.returncode not in (0, 1):
        return {"script": script, "outcome": BROKEN}
    return {"script": script, "outcome": (MENDED, STILL_FAILS)[done.returncode]} | printed
