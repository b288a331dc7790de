"""The peers' known defects: the script that shows each, and the failures that it explains."""

import itertools
import subprocess
import sys
from collections.abc import Callable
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


class Defect(NamedTuple):
    script: str
    backends: tuple[str, ...]
    """The first is named as the peer."""
    quantities: tuple[str, ...]
    verdicts: tuple[str, ...]
    condition: Callable[[conditions.Question], bool]

    @property
    def rule(self) -> str:
        quantities = "any quantity" if self.quantities == QUANTITIES else " or ".join(self.quantities)
        return f"{' or '.join(self.verdicts)} on {quantities}, where {self.condition.__doc__}"

    def described(self) -> list[str]:
        """What goes wrong, its cause and when a user meets it: the first paragraphs of the script's opening comment."""
        lines = (FOLDER / self.script).read_text(encoding="utf-8").splitlines()
        comment = "\n".join(line[2:] for line in itertools.takewhile(lambda line: line.startswith("#"), lines))
        what, cause, when = (" ".join(paragraph.split()) for paragraph in comment.split("\n\n")[:3])
        return [what, cause.removeprefix("Cause: "), when.removeprefix("When: ")]

    def run(self) -> Row:
        """A crash also gives status 1, so the script must have printed what it expected and what it got."""
        path = FOLDER / self.script
        done = subprocess.run([INTERPRETERS[path.suffix], path], capture_output=True, text=True, timeout=600)
        printed = dict(line.split(": ", 1) for line in done.stdout.splitlines() if ": " in line)
        finished = printed.keys() == {"expected", "got"} and done.returncode in (0, 1)
        return {"script": self.script, "outcome": (MENDED, STILL_FAILS)[done.returncode] if finished else BROKEN} | (
            printed if finished else {}
        )


HMMLEARN, SCALING = ("hmmlearn", "hmmlearn-scaling"), ("hmmlearn-scaling",)
POMEGRANATE, DYNAMAX = ("pomegranate", "pomegranate-float32"), ("dynamax", "dynamax-float32")
SCORE, EM, SMOOTHING = ("log-likelihood",), ("em",), ("posteriors", "em")
SUMS = SCORE + SMOOTHING
BAD = WRONG, INVALID

DEFECTS = [  # A failure goes to the first that fits.
    Defect("hmmlearn_scaling_lost_state.py", SCALING, SUMS, BAD, conditions.state_underflows),
    Defect("hmmlearn_unvisited_state.py", HMMLEARN, EM, (INVALID,), conditions.state_never_left),
    Defect("hmmlearn_rare_state_variance.py", HMMLEARN, EM, (WRONG,), conditions.rare_gaussian_state),
    Defect("hmmlearn_raw_moments.py", HMMLEARN, EM, BAD, conditions.far_from_zero),
    Defect("pomegranate_one_step.py", POMEGRANATE, SMOOTHING, (RAISED,), conditions.one_step),
    Defect("pomegranate_poisson_rate_zero.py", POMEGRANATE, QUANTITIES, BAD, conditions.rate_of_zero),
    Defect("pomegranate_impossible_sequence.py", POMEGRANATE, SCORE, (WRONG,), conditions.impossible),
    Defect("pomegranate_lost_state.py", POMEGRANATE, SUMS, BAD, conditions.state_underflows),
    Defect("pomegranate_unvisited_state.py", POMEGRANATE, EM, (INVALID,), conditions.state_without_data),
    Defect("pomegranate_raw_moments.py", POMEGRANATE, EM, (*BAD, RAISED), conditions.far_from_zero),
    Defect("pomegranate_float32_weights.py", POMEGRANATE, EM, (WRONG,), conditions.mixture_or_product),
    Defect("dynamax_impossible_sequence.py", DYNAMAX, SCORE, (WRONG,), conditions.impossible),
    Defect("dynamax_probability_floor.py", DYNAMAX, SUMS, BAD, conditions.weight_below_floor),
    Defect("dynamax_small_predictions.py", DYNAMAX, SMOOTHING, BAD, conditions.small_prediction),
    Defect("dynamax_raw_moments.py", DYNAMAX, EM, BAD, conditions.far_from_zero),
]


def explanation(verdict: Verdict, truth: Truth) -> str | None:
    """The script of the first defect whose rule a failed verdict meets."""
    question = conditions.Question(truth, verdict.quantity, verdict.precision)
    with np.errstate(all="ignore"):  # A state that is ruled out gives NaN, which meets no condition.
        for defect in DEFECTS:
            concerned = verdict.backend in defect.backends and verdict.quantity in defect.quantities
            if concerned and verdict.verdict in defect.verdicts and defect.condition(question):
                return defect.script
    return None
