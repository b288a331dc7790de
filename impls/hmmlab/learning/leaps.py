"""Extrapolating from three models in a row, by the squared step of Varadhan and Roland (2008)."""

import math

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.errors import HMMError
from hmmlab.learning.update import updated_chain
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import CHAIN, Rules, holds_probabilities, normalised

FIRST_REACH = 4.0
SHORTEST = 1.2
"""A leap of length 1 lands on the third model, so one below this is not worth its risk."""
KEPT = 0.1
"""What must stay positive keeps at least this share of its value."""


def leap(first: HMM, second: HMM, third: HMM, reach: float, rules: Rules) -> tuple[HMM | None, float]:
    """The model at most `reach` further along their path, if that is a valid one, and the length of the leap."""
    if not third.emissions.checks_parameters:
        return None, 0.0
    old, middle, new = first.parameters(), second.parameters(), third.parameters()
    steps = {name: (middle[name] - old[name], new[name] - middle[name]) for name in new}
    # Probabilities alone set the length, because they have no units.
    unitless = [pair for name, pair in steps.items() if holds_probabilities(name)]
    speed, bend = sum(_square(one) for one, _ in unitless), sum(_square(two - one) for one, two in unitless)
    length = min(math.sqrt(speed / bend), reach) if bend > 0 else 0.0
    if length < SHORTEST:
        return None, 0.0
    far = {}
    for name, (one, two) in steps.items():
        values = old[name] + 2 * length * one + length * length * (two - one)
        positive = holds_probabilities(name) or name.endswith(("variances", "rates"))
        far[name] = np.maximum(values, KEPT * new[name]) if positive else values
    chain = updated_chain(third, far["start"], far["transitions"], far.get("end", far["start"]), Rules(rules.frozen))
    try:
        emissions = third.emissions.with_parameters(
            {name: _as_rows(name, values, new[name], rules) for name, values in far.items() if name not in CHAIN}
        )
    except HMMError:
        return None, length
    return None if emissions.on_floor(rules).any() else third.unchecked(emissions=emissions, **chain), length


def _square(values: Floats) -> float:
    return float(np.square(values).sum())


def _as_rows(name: str, values: Floats, like: Floats, rules: Rules) -> Floats:
    """`values` in rows that sum to 1, if those of `like` do."""
    if holds_probabilities(name) and like.ndim == 2 and abs(like.sum(axis=1) - 1).max() < 1e-12:
        return normalised(values, like, rules.frozen.get(name))
    return values
