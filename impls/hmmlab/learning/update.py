"""The M-step: from expected counts to a model."""

import numpy as np

from hmmlab.arrays import Floats
from hmmlab.model.hmm import HMM, Chain
from hmmlab.model.rules import CHAIN, Rules, normalised
from hmmlab.model.statistics import Statistics


def maximise(model: HMM, statistics: Statistics, rules: Rules) -> HMM:
    """The model that makes `statistics` most likely under `rules`."""
    chain = updated_chain(model, statistics.start, statistics.transitions, statistics.end, rules)
    return model.unchecked(emissions=model.emissions.updated(statistics.emissions, rules), **chain)


def updated_chain(chain: Chain, start: Floats, moves: Floats, end: Floats, rules: Rules) -> dict[str, Floats]:
    """The chain's parameters by name, from counts of each."""
    frozen, extra = rules.frozen, rules.pseudocounts
    if extra:
        start, moves, end = (counts + extra.get(name, 0.0) for name, counts in zip(CHAIN, (start, moves, end)))
    first = normalised(start[None], chain.start[None], frozen["start"][None] if "start" in frozen else None)[0]
    if chain.end is None:
        return {"start": first, "transitions": normalised(moves, chain.transitions, frozen.get("transitions"))}
    # Ending is one more place to move to.
    held = np.zeros((chain.n_states, chain.n_states + 1), bool)
    held[:, :-1], held[:, -1] = frozen.get("transitions", False), frozen.get("end", False)
    old = np.column_stack([chain.transitions, chain.end])
    rows = normalised(np.column_stack([moves, end]), old, held if held.any() else None)
    return {"start": first, "transitions": rows[:, :-1].copy(), "end": rows[:, -1].copy()}


def log_prior(model: HMM, rules: Rules) -> float:
    """What pseudocounts and priors add to the objective."""
    return sum(rules.log_dirichlet(name, getattr(model, name)) for name in CHAIN) + model.emissions.log_prior(rules)
