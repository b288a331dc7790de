"""How hard to search, on which sample, and the way back from the sample to all the data."""

from dataclasses import replace

import numpy as np

from hmmlab.learning.counts import path_statistics
from hmmlab.learning.data import Survey
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.progress import Progress
from hmmlab.learning.sample import marks_for, sampled, surprises
from hmmlab.learning.search import FIRST_LAP, Search, Trial
from hmmlab.learning.starts import Start, Starts
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules
from hmmlab.model.sequences import Sequences
from hmmlab.model.statistics import Statistics
from hmmlab.sharding.stores import Store
from hmmlab.threads import one_blas_thread

SAMPLE, SAMPLE_PER_PARAMETER, LARGEST_SAMPLE = 12_000, 20, 200_000
"""Steps on which starts are tried."""
FEWEST_OBSERVED = 200
SEARCH_TOL = 1e-6
FEWEST_RESTARTS, MOST_RESTARTS, FEWEST_VARIATIONS = 8, 56, 6
EFFORT = 10_000
"""Restarts times the microseconds that an update is estimated to take. No clock is read: results must repeat."""
THREAD_WORTHY = 300
"""Below these microseconds an update is mostly Python, which threads cannot share."""
FALLBACKS = 3
UNSEEN = 1e-3
"""The share of its probabilities that a model of the sample keeps for what the sample lacks."""


@one_blas_thread()
def candidates(
    climber: Climber, blank: HMM, facts: Survey, restarts: int | None, seed: int, max_iter: int, progress: Progress
) -> list[Run]:
    """The best run that the search finds, and the next best that have not collapsed, for `climber` to finish."""
    store, total, count = climber.store, sum(facts.sizes), blank.n_states
    starts = Starts(_pooled(store, blank, climber.rules.floor), climber.rules)
    emitted, cut = blank.emissions.free_parameters(), blank.end is None and bool(blank.start.all())
    needed = SAMPLE_PER_PARAMETER * (count * count // 8 + emitted)
    diluted = round((needed + FEWEST_OBSERVED) * total / max(facts.n_effective, 1))  # By gaps or uneven weights.
    marks = marks_for(store, facts.sizes, min(max(SAMPLE + needed, diluted), LARGEST_SAMPLE), count)
    sample = sampled(store, facts.sizes, marks, cut, starts.blank.emissions)
    ((steps, numeric),) = sample.map(_size)
    work = 40 + steps * (15 + count * count / 5 + 4 * count + numeric * emitted) / 1000
    tries = restarts or int(np.clip(EFFORT / work, FEWEST_RESTARTS, MOST_RESTARTS))
    variations = 0 if count == 1 or tries == 1 else max(tries // 5, FEWEST_VARIATIONS)
    least_gain = max(climber.least_gain or 0.0, SEARCH_TOL * facts.n_observations) * steps / total
    search = Search(sample, Trial(starts, least_gain, seed), max_iter, work > THREAD_WORTHY, progress)
    best, *others = search.ranked(
        [Start(n, count) for n in range(tries if count > 1 else min(tries, FEWEST_RESTARTS))], variations
    )
    sound = [run for run in others if not run.model.emissions.on_floor(climber.rules).any()]
    sound.sort(key=lambda run: not run.stop_reason)
    runs = [best, *sound[:FALLBACKS]]
    if marks is None:
        return [replace(run, stop_reason=None, expected=None) for run in runs]
    runs = [Run(starts.softened(run.model, UNSEEN)) for run in runs]
    if not (cut and variations and (missed := surprises(store, facts.sizes, sample, runs[0].model.emissions))):
        return runs
    # A rare state may lie outside the sample. The new sample overrates it, so all the data have the last word.
    marks.special.extend(missed)
    search.sample = sampled(store, facts.sizes, marks, cut, starts.blank.emissions)
    rival = Run(starts.softened(search.ranked([Run(runs[0].model)], variations)[0].model, UNSEEN))
    pair = [climber.climb(run, min(FIRST_LAP, max_iter)) for run in (runs[0], rival)]
    return sorted(pair, key=lambda run: (starts.floored(run.model), -run.history[-1])) + runs[1:]


def _size(data: Sequences) -> tuple[int, bool]:
    """The steps, and whether each costs work for every parameter, as a symbol does not."""
    return len(data.values), data.values.ndim > 1


def _pooled(store: Store, blank: HMM, floor: object) -> HMM:
    """`blank` with every state fitted to all the data, however those are sharded."""
    one = HMM([1.0], [[1.0]], blank.emissions.reordered(np.zeros(1, np.intp)))
    fitted = one.emissions.updated(store.sum(_in_one_state, one).emissions, Rules(floor=floor))
    return blank.unchecked(emissions=fitted.reordered(np.zeros(blank.n_states, np.intp)))


def _in_one_state(data: Sequences, model: HMM) -> Statistics:
    return path_statistics(model, data, np.zeros(len(data.values), np.intp))
