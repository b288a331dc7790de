"""Learning from scratch."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmlab.arrays import Ints
from hmmlab.backend import get_backend
from hmmlab.errors import HMMError, UnsupportedError
from hmmlab.inference.sampling import Seed, generator
from hmmlab.learning.baum_welch import finish, least_gain
from hmmlab.learning.blank import even_chain, form_of, names_for
from hmmlab.learning.candidates import candidates
from hmmlab.learning.checkpoints import Checkpoint
from hmmlab.learning.constraints import Priors, Pseudocounts, rules_for
from hmmlab.learning.data import prepared, survey
from hmmlab.learning.loop import Climber
from hmmlab.learning.methods import Method
from hmmlab.learning.progress import Progress
from hmmlab.learning.result import Fit
from hmmlab.model.checks import whole_number
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.statistics import Statistics
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.stores import open_store


def fit(
    x: Any,
    n_states: int,
    family: Any = "gaussian",
    *,
    seed: Seed = 0,
    lengths: ArrayLike | None = None,
    restarts: int | None = None,
    structure: Any = None,
    end: bool = False,
    states: Any = None,
    weights: ArrayLike | None = None,
    pseudocounts: Pseudocounts = None,
    priors: Priors = None,
    max_iter: int = 1000,
    tol: float | None = 1e-8,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Fit:
    """The most likely model of `n_states` states that a search from many starts finds, in order of their means.

    `family` is a name, a class, an instance to copy the form of, or a list with a family for each column; `options`
    such as `n_components`, `tied` or `symbols` go to it. `structure` is "left-to-right", "linear", "cyclic" or a
    (K, K) mask of the allowed moves. With `end`, the model also learns where sequences stop. `restarts` follows the
    size of the problem unless given. The other keywords are those of `baum_welch`.
    """
    n_states, max_iter = whole_number("n_states", n_states, 1), whole_number("max_iter", max_iter, 0)
    restarts = None if restarts is None else whole_number("restarts", restarts, 1)
    if "freeze" in options:
        raise HMMError("freeze keeps values of a given model, so it goes with hl.baum_welch(model, x, freeze=...)")
    if options.pop("backend", "native") != "native":
        raise UnsupportedError("hl.fit searches on the native backend; hl.baum_welch takes others")
    batch, chain, entropy = Batch(x, lengths, states, weights), even_chain(n_states, structure, end), generator(seed)
    emissions, labels, columns = form_of(batch, n_states, family, options, client)
    blank = HMM(emissions=emissions, states=names_for(labels, n_states), columns=columns, **chain)
    store = open_store(batch, partial(prepared, blank), client)
    facts = survey(store, emissions)
    rules = rules_for(blank, facts.floor, None, pseudocounts, priors)
    climber = Climber(store, Method(get_backend("native")), rules, least_gain(tol, facts.n_observations), leaps=True)
    settings = ["fit", tol, sum(facts.sizes), seed if isinstance(seed, int) else None, restarts]
    saved, bar = None if checkpoint is None else Checkpoint(checkpoint, blank, rules, settings), Progress(progress)
    try:
        if resumed := saved and saved.load(climber):
            runs = [resumed]
        else:
            runs = candidates(climber, blank, facts, restarts, int(entropy.integers(2**63)), max_iter, bar)
        fits = []
        for run in runs:  # On all the data and to the full tolerance, a run may yet collapse.
            fits.append(finish(climber, run, max_iter, blank, facts.n_observations, saved, bar))
            if not fits[-1].floored_states:
                break
    finally:
        bar.close()
    best = max(fits, key=lambda fit: (not fit.floored_states, fit.history[-1]))
    if saved and best is not fits[-1]:
        saved.save(runs[fits.index(best)])
    return best if labels or not _interchangeable(blank, rules) else _in_order(best)


def _interchangeable(blank: HMM, rules: Rules) -> bool:
    """Whether nothing that the user set tells the states apart."""
    settings = [*rules.pseudocounts.items(), *((name, part) for name, prior in rules.priors.items() for part in prior)]
    turn, swap = np.roll(np.arange(blank.n_states), 1), np.arange(blank.n_states)
    swap[:2] = swap[:2][::-1].copy()
    return all(
        np.array_equal(values, values[np.ix_(order, order)] if name == "transitions" else values[order])
        for name, values in [("transitions", blank.transitions), ("start", blank.start), *settings]
        for order in (turn, swap)
    )


def _in_order(fit: Fit) -> Fit:
    model, counts, order = fit.model, fit._expected, _order(fit.model.emissions)
    pairs = np.ix_(order, order)
    model = model.unchecked(
        start=model.start[order],
        transitions=model.transitions[pairs],
        end=None if model.end is None else model.end[order],
        emissions=model.emissions.reordered(order),
    )
    counts = Statistics(fit.log_likelihood, counts.start[order], counts.transitions[pairs], counts.end[order], None)
    return replace(fit, model=model, _expected=counts)


def _order(emissions: Emissions) -> Ints:
    """By the mean of the first feature, then of the next; symbols count as their indices."""
    keys = []
    for part in getattr(emissions, "parts", [emissions]):
        try:
            means = np.reshape(part.expected(), (part.n_states, -1))
        except UnsupportedError:
            means = np.reshape(next(iter(part.parameters().values())), (part.n_states, -1))
        keys += [means @ np.arange(means.shape[1])] if hasattr(part, "alphabet") else list(means.T)
    return np.lexsort(keys[::-1])
