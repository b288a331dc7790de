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
from hmmlab.learning.blank import checked_count, even_chain, form_of, names_for, require_steps
from hmmlab.learning.checkpoints import Checkpoint
from hmmlab.learning.constraints import Priors, Pseudocounts, rules_for
from hmmlab.learning.data import prepared, require_transitions, survey
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.methods import Method
from hmmlab.learning.progress import Progress
from hmmlab.learning.result import Fit
from hmmlab.learning.search.stages import Search
from hmmlab.model.checks import whole_number
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import is_sequence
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
    n_states, max_iter = checked_count(n_states), whole_number("max_iter", max_iter, 0)
    restarts = None if restarts is None else whole_number("restarts", restarts, 1)
    if "freeze" in options:
        raise HMMError("freeze keeps values of a given model, so it goes with hl.baum_welch(model, x, freeze=...)")
    if options.pop("backend", "native") != "native":
        raise UnsupportedError("hl.fit searches on the native backend; hl.baum_welch takes others")
    batch, entropy = Batch(x, lengths, states, weights), generator(seed)
    form = form_of(batch, n_states, family, options, client)
    require_steps(form)
    chain, names = even_chain(n_states, structure, end), names_for(form.labels, n_states)
    blank = HMM(emissions=form.emissions, states=names, columns=form.columns, **chain)
    store = open_store(batch, partial(prepared, blank), client)
    facts = survey(store, form.emissions)
    require_transitions(store, form.emissions, blank)
    rules = rules_for(blank, facts.floor, None, pseudocounts, priors)
    climber = Climber(store, Method(get_backend("native")), rules, least_gain(tol, facts.n_observations), leaps=True)
    settings = ["fit", tol, sum(facts.sizes), seed if isinstance(seed, int) else None, restarts]
    saved = None if checkpoint is None else Checkpoint(checkpoint, blank, rules, settings)
    search = Search(climber, blank, facts, int(entropy.integers(2**63)), max_iter, Progress(progress))
    try:
        best = _best(search, climber, blank, restarts, saved)
    finally:
        search.progress.close()
    best._notes += _doubts_about_rows(x, form.emissions)
    return best if form.labels or not _interchangeable(blank, rules) else _in_order(best)


def _best(search: Search, climber: Climber, blank: HMM, restarts: int | None, saved: Checkpoint | None) -> Fit:
    """Search, unless a checkpoint holds the winner already, and make the last updates."""
    resumed, fits = saved and saved.load(climber), dict[Run, Fit]()
    entries = [search.trial.scored(climber.store, resumed)] if resumed else search.explore(restarts)
    earlier = saved.notes if saved else []

    def notes() -> list[str]:
        return earlier or search.notes()

    def finish_run(run: Run) -> None:
        if saved:
            saved.notes = notes()
        fits[run] = finish(climber, run, search.max_iter, blank, search.facts.n_observations, saved, search.progress)

    run, excess, _ = search.finished(entries, finish_run)
    if saved:
        saved.notes = notes()
        saved.save(run)
    return replace(fits[run], _notes=notes()[:], _resolution=search.trial.resolution, _excess=float(excess.sum()))


def _doubts_about_rows(x: Any, emissions: Emissions) -> list[str]:
    """Many sequences of a few numbers each may be meant as the rows of one, as other libraries take them."""
    if not (isinstance(x, list | tuple) and emissions.n_features == 1) or isinstance(emissions, Categorical):
        return []
    if not all(is_sequence(row) and len(row) == len(x[0]) and len(row) ** 2 < len(x) for row in x):
        return []
    return [f"x was read as {len(x)} sequences of {len(x[0])} steps; for one sequence of rows, pass np.array(x)"]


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
