"""The search for the best optimum: starts race, and the winner is challenged by variations of itself."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hmmlab.backend import get_backend
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.methods import Method
from hmmlab.learning.progress import Progress
from hmmlab.learning.sample import Sample
from hmmlab.learning.starts import Starts
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import InMemory, Store
from hmmlab.threads import one_thread

FIRST_LAP, LONGEST_LAP = 9, 144
"""Updates before the weaker half is first dropped. Each lap is twice as long as the one before, up to a limit."""
FINALISTS = 2
CATCHING_UP = 4
"""A run is given up when the leader is further ahead than this many times what its second half gained."""
PATIENCE = 2
"""The search ends after this many rounds of variations in a row without a new leader."""


@dataclass(slots=True, eq=False)
class Trial:
    """What is done to one run, by a thread or a worker that holds the sample."""

    starts: Starts
    least_gain: float
    seed: int

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *key])

    def climbed(self, updates: int, data: Sample, run: Run | int) -> tuple[Run, bool]:
        """`run`, or the start of that number, after `updates` in all, and whether it has collapsed to a floor."""
        rules = self.starts.rules
        with one_thread():
            if isinstance(run, int):
                run = Run(self.starts.fresh(data, run, self.rng(0, run)))
            Climber(InMemory(data), Method(get_backend("native")), rules, self.least_gain, True).climb(run, updates)
        return run, bool(run.model.emissions.on_floor(rules).any())

    def varied(self, wanted: int, round: int, data: Sample, model: HMM) -> list[HMM]:
        with one_thread():
            return self.starts.exchanged(data, model, wanted, self.rng(1, round))


@dataclass(slots=True, eq=False)
class Search:
    sample: Store
    trial: Trial
    max_iter: int
    threads: bool
    progress: Progress

    def ranked(self, restarts: int, variations: int) -> list[Run]:
        """The runs from best to worst. Those on a floor come last."""
        entries = self._race(list(range(restarts)), [], "trying starts")
        failures, count = 0, self.trial.starts.blank.n_states
        for round in range(4 + 2 * count if variations else 0):
            leader, floored = entries[0]
            if failures == PATIENCE or leader.stop_reason is None and self.max_iter <= LONGEST_LAP:
                break
            (models,) = self.sample.spread(partial(self.trial.varied, variations, round), [leader.model])
            rival, collapsed = self._race([Run(model) for model in models], entries[:1], "improving the best start")[0]
            gain = rival.history[-1] - leader.history[-1]
            failures = 0 if gain > 100 * self.trial.least_gain or collapsed < floored else failures + 1
            if gain > 10 * self.trial.least_gain or collapsed < floored:
                entries.insert(0, (rival, collapsed))
        return [run for run, _ in entries]

    def _race(self, due: list[Run | int], entries: list[tuple[Run, bool]], stage: str) -> list[tuple[Run, bool]]:
        """Successive halving (Jamieson and Talwalkar, 2016). When a run collapses, a dropped one takes its place."""
        places, updates = len(due), FIRST_LAP
        while due:
            climb = partial(self.trial.climbed, min(updates, self.max_iter))
            entries = [entry for entry in entries if entry[0] not in due] + self.sample.spread(climb, due, self.threads)
            entries.sort(key=lambda entry: (entry[1], -entry[0].history[-1]))
            leader, floored = entries[0]
            self.progress.show(stage, leader.history[-1], len(leader.history) - 1)
            places, updates = max(places // 2, FINALISTS), updates + min(updates, LONGEST_LAP)
            due = [run for run, collapsed in entries[:places] if collapsed == floored and self._goes_on(run, leader)]
        return entries

    def _goes_on(self, run: Run, leader: Run) -> bool:
        history = run.history
        if run.stop_reason or len(history) > self.max_iter:
            return False
        recent = history[-1] - history[len(history) // 2]
        return len(history) < 2 * FIRST_LAP or leader.history[-1] - history[-1] <= CATCHING_UP * recent
