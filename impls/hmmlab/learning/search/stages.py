"""The stages of the search: starts and split-merge on a sample, windows on all the data, and the last updates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hmmlab.learning.data import Survey
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.progress import Progress
from hmmlab.learning.resolution import Resolution
from hmmlab.learning.search.race import FINALISTS, Race
from hmmlab.learning.search.repeats import constant_state_variations
from hmmlab.learning.search.sample import Sample, marks_for, sampled, some_steps
from hmmlab.learning.search.spikes import without_spikes
from hmmlab.learning.search.split_merge import split_merge_variations
from hmmlab.learning.search.starts import Starts
from hmmlab.learning.search.trial import FAILURES, Entry, Trial
from hmmlab.learning.search.windows import window_variations
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.stores import InMemory, Store
from hmmlab.threads import one_blas_thread, one_thread

SAMPLE, SAMPLE_PER_PARAMETER, LARGEST_SAMPLE = 12_000, 20, 200_000
"""Steps on which starts are tried."""
SEARCH_TOL = 1e-6
"""The gain per observation of the sample that ends a run of the search."""
FEWEST_RESTARTS, MOST_RESTARTS, FEWEST_VARIATIONS = 8, 56, 6
EFFORT = 10_000
"""Restarts times the microseconds that an update is estimated to take. No clock is read: results must repeat."""
THREAD_WORTHY = 300
"""Below these microseconds an update is mostly Python, which threads cannot share."""
PATIENCE = 3
"""Rounds of split-merge in a row that may fail."""
SHORTEST_RUN = 50
"""With a `max_iter` below this, variations would only be a way around it."""
UNSEEN = 1e-3
"""The share of its probabilities that a model of the sample keeps for what the sample lacks."""


class Search:
    def __init__(self, climber: Climber, blank: HMM, facts: Survey, seed: int, max_iter: int, progress: Progress):
        self.store, self.facts, self.max_iter, self.progress = climber.store, facts, max_iter, progress
        resolution = Resolution.of(
            blank.emissions, partial(some_steps, self.store, facts.sizes, SAMPLE), facts.step_weight
        )
        least_gain = max(climber.least_gain or 0.0, SEARCH_TOL * facts.n_observations)
        self.trial = Trial(Starts.of(self.store, blank, climber.rules), resolution, least_gain, seed)
        self.races: list[Race] = []

    @one_blas_thread()
    def explore(self, restarts: int | None) -> list[Entry]:
        """The runs that were tried on all the data, the best first."""
        trial, count, total = self.trial, self.trial.starts.blank.n_states, sum(self.facts.sizes)
        sample, is_all = self._sample()
        ((steps, work),) = sample.map(partial(_work, trial.starts.blank))
        most = MOST_RESTARTS if count > 1 else FEWEST_RESTARTS
        tries = restarts or int(np.clip(EFFORT / work, FEWEST_RESTARTS, most))
        trial.least_gain *= steps / total
        may_vary, threads = count > 1 and self.max_iter >= SHORTEST_RUN, work > THREAD_WORTHY

        race = self._race(lambda updates, due: sample.spread(partial(_on_sample, trial, updates), due, threads))
        race.enter(list(range(tries)), "trying starts")
        if may_vary and tries > 1:
            self._improve(race, sample, max(tries // 5, FEWEST_VARIATIONS))
        if not is_all:
            race = self._on_all_data(race.entries)
        if may_vary and (tries > 1 or not is_all):
            vary = partial(window_variations, trial, sample if is_all else self.store, total / steps)
            race.challenge(lambda leader, _: vary(leader), 1, "looking for a rare state")
        return [entry._replace(run=replace(entry.run, stop_reason=None, expected=None)) for entry in race.entries]

    def finished(self, entries: list[Entry], finish: Callable[[Run], object]) -> Entry:
        """The best of `entries` after `finish`. At the full tolerance a run may yet spike, and the next one lead."""
        race, done = self._race(lambda *_: []), set[Run]()

        def advance(run: Run) -> Entry:
            finish(run)
            done.add(run)
            return self.trial.scored(self.store, run)

        race.entries = entries
        while race.entries[0].run not in done:
            first, *others = race.entries
            race.rank(race.arrived([_attempt(self.trial, self.store, advance, first.run)]) + others)
        return race.entries[0]

    def notes(self) -> list[str]:
        """What was set aside or dropped, as sentences."""
        notes = []
        if any(race.has_set_aside() for race in self.races):
            notes.append(
                "a run with a higher likelihood was set aside: it owed that to a spike on a few or on rounded values, "
                "narrower than they were recorded"
            )
        if failures := [failure for race in self.races for failure in race.failures]:
            notes.append(f"the search dropped {len(failures)} of its runs, the first because {failures[0]}")
        return notes

    def _sample(self) -> tuple[Store, bool]:
        """The data on which starts are tried, and whether they are all the data."""
        blank, sizes = self.trial.starts.blank, self.facts.sizes
        needed = SAMPLE_PER_PARAMETER * (blank.n_states**2 // 8 + blank.emissions.free_parameters())
        diluted = round(needed * sum(sizes) / max(self.facts.n_effective, 1))  # By gaps or uneven weights.
        marks = marks_for(self.store, sizes, min(SAMPLE + diluted, LARGEST_SAMPLE), blank.n_states)
        cut = blank.end is None and bool(blank.start.all())
        return sampled(self.store, sizes, marks, cut, blank.emissions), marks is None

    def _race(self, advance: Callable[[int, list[Run | int]], list[Entry | Exception]]) -> Race:
        self.races.append(Race(advance, self.max_iter, self.trial.least_gain, self.progress))
        return self.races[-1]

    def _improve(self, race: Race, sample: Store, wanted: int) -> None:
        """Challenge the best start with variations of itself, `wanted` in a round of split-merge."""
        trial, stage = self.trial, "improving the best start"

        def constant(leader: Entry, _: int) -> list[HMM]:
            return sample.spread(partial(constant_state_variations, trial), [leader])[0]

        def split_merge(leader: Entry, round: int) -> list[HMM]:
            return sample.spread(partial(split_merge_variations, trial, wanted, round), [leader])[0]

        race.challenge(constant, 1, stage)
        race.challenge(split_merge, PATIENCE, stage)

    def _on_all_data(self, entries: list[Entry]) -> Race:
        """A race of the sample's best optima, among which it is too small to decide."""
        trial, store = self.trial, self.store

        def advance(updates: int, due: list[Any]) -> list[Entry | Exception]:
            return [_attempt(trial, store, partial(trial.advanced, updates, store), run) for run in due]

        race = self._race(advance)
        models = [trial.starts.softened(entry.run.model, UNSEEN) for entry in _optima(entries, race.margin)]
        race.enter([Run(model) for model in models], "fitting all the data")
        return race


def _optima(entries: list[Entry], margin: float) -> list[Entry]:
    """The best few different ones. Steps are correlated, so even a wide lead on a sample may be chance."""
    optima = entries[:1]
    for entry in entries:
        if entry.run.stop_reason and entry.score < optima[-1].score - margin:
            optima.append(entry)
    return optima[:FINALISTS]


def _on_sample(trial: Trial, updates: int, data: Sample, run: Run | int) -> Entry | Exception:
    """`run`, or a new one from the start of that number, after `updates` in all."""
    store = InMemory(data)
    with one_thread():
        try:
            run = run if isinstance(run, Run) else Run(trial.starts.fresh(data, run, trial.rng(0, run)))
        except FAILURES as error:
            return error
        return _attempt(trial, store, partial(trial.advanced, updates, store), run)


def _attempt(trial: Trial, store: Store, advance: Callable[[Run], Entry], run: Run) -> Entry | Exception:
    try:
        return without_spikes(trial, store, advance, run)
    except FAILURES as error:
        return error


def _work(blank: HMM, data: Sequences) -> tuple[int, float]:
    """The steps, and the estimated microseconds of an update. A number costs work for every parameter, a symbol not."""
    steps, count = len(data.values), blank.n_states
    emitting = blank.emissions.free_parameters() if data.values.ndim > 1 else 0
    return steps, 40 + steps * (15 + count * count / 5 + 4 * count + emitting) / 1000
