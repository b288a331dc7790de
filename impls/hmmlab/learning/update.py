"""The M-step: from expected counts to a model."""

import numpy as np

from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules, normalised
from hmmlab.model.statistics import Statistics


def maximise(model: HMM, statistics: Statistics, rules: Rules) -> HMM:
    """The model that makes `statistics` most likely under `rules`."""
    frozen = rules.frozen
    held = frozen["start"][None] if "start" in frozen else None
    start = normalised(statistics.start[None], model.start[None], held)[0]
    emissions = model.emissions.updated(statistics.emissions, rules)
    if model.end is None:
        transitions = normalised(statistics.transitions, model.transitions, frozen.get("transitions"))
        return model.unchecked(start=start, transitions=transitions, emissions=emissions)
    # Ending is one more place to move to.
    held = np.zeros((model.n_states, model.n_states + 1), bool)
    held[:, :-1], held[:, -1] = frozen.get("transitions", False), frozen.get("end", False)
    counts = np.column_stack([statistics.transitions, statistics.end])
    rows = normalised(counts, np.column_stack([model.transitions, model.end]), held if held.any() else None)
    return model.unchecked(start=start, transitions=rows[:, :-1].copy(), end=rows[:, -1].copy(), emissions=emissions)
