"""Learning by counting, where every state is known."""

import warnings
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.errors import HMMError
from hmmlab.learning.blank import emissions_for, even_chain, labels_in, names_for
from hmmlab.learning.constraints import Priors, Pseudocounts, checked_pseudocounts, rules_for
from hmmlab.learning.counts import chain_counts, path_statistics
from hmmlab.learning.data import prepared, require_transitions, survey
from hmmlab.learning.update import maximise, updated_chain
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import columns_in
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.stores import InMemory


def fit_supervised(
    x: Any,
    states: Any,
    family: Any = "categorical",
    smoothing: Pseudocounts = 0.0,
    *,
    lengths: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    priors: Priors = None,
    end: bool = False,
    **options: Any,
) -> HMM:
    """The most likely model for `x` along the path `states`, whose sorted labels name the model's states.

    `smoothing` is added to every count behind a probability. A state that is never left moves to all alike. With
    `end`, the model also learns where sequences stop. `options` go to the family, as in `fit`.
    """
    if not (labels := labels_in(states)):
        raise HMMError("states holds no state; hl.fit learns without them")
    count = len(labels)
    columns = columns_in(x)
    emissions = emissions_for(x, lengths, count, family, options, columns)
    blank = HMM(emissions=emissions, states=names_for(labels, count), columns=columns, **even_chain(count, end=end))
    data = prepared(blank, Batch(x, lengths, states, weights))
    rules = rules_for(blank, survey(InMemory(data), emissions).floor, None, None, priors)
    rules.pseudocounts = checked_pseudocounts(blank, 0.0 if smoothing is None else smoothing, "smoothing")
    assert data is not None and data.known is not None
    require_transitions(InMemory(data), emissions, blank)
    path = data.known
    if path.max() == count:
        raise HMMError(f"states has no state at position {path.argmax()}; hl.fit takes states that are partly known")
    if type(emissions).estimated is Emissions.estimated and not emissions.fills_gaps:
        model = maximise(blank, path_statistics(blank, data, path), rules)
    else:
        shares = np.zeros((count, len(path))).T
        shares[np.arange(len(path)), path] = 1.0 if data.weights is None else data.step_weights()
        chain = updated_chain(blank, *chain_counts(path, data, count), rules)
        model = blank.unchecked(emissions=emissions.estimated(data.values, shares, rules), **chain)
    if floored := list(compress(model.state_names, model.emissions.on_floor(rules))):
        warnings.warn(f"states {floored}: too few different values, so a variance is at its floor", stacklevel=2)
    return model
