"""The search for the best optimum: starts race, and the winner is challenged by variations of itself."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmlab.backend import get_backend
from hmmlab.learning.exchanges import Exchanges
from hmmlab.learning.loop import Climber, Run
from hmmlab.learning.methods import Method
from hmmlab.learning.progress import Progress
from hmmlab.learning.sample import Sample
from hmmlab.learning.soundness import Flaw, flaw
from hmmlab.learning.starts import DOUBT, Start, Starts
from hmmlab.model.hmm import HMM
from hmmlab.sharding.stores import InMemory, Store
from hmmlab.threads import one_thread

FIRST_LAP, LONGEST_LAP = 9, 144
"""Updates before the weaker half is first dropped. Each lap is twice as long as the one before, up to a limit."""
FINALISTS = 3
CATCHING_UP = 4
"""A run is given up when the leader is further ahead than this many times what its second half gained."""
HASTY, PATIENT = 2, 4
"""Rounds of variations in a row without a new leader that end the search: few if the finalists all agreed."""
CLEAR_LEAD = 2000
"""In gains that end a run."""
SHORTEST_RUN = 50
"""With a `max_iter` below this, variations would only be a way around it."""


class Entry(NamedTuple):
    run: Run
    flaw: Flaw

    def rank(self, handicap: float = 0.0) -> tuple[Flaw, float]:
        return self.flaw, handicap - self.run.history[-1]


@dataclass(slots=True, eq=False)
class Trial:
    """What is done to one run, by a thread or a worker that holds the sample."""

    starts: Starts
    least_gain: float
    seed: int

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *key])

    def climbed(self, updates: int, data: Sample, run: Run | Start) -> Entry:
        """`run`, or a new one from that start, after `updates` in all."""
        rules = self.starts.rules
        with one_thread():
            if isinstance(run, Start):
                run = Run(self.starts.fresh(data, run, self.rng(0, *run)))
            Climber(InMemory(data), Method(get_backend("native")), rules, self.least_gain, True).climb(run, updates)
        occupancy = run.expected.occupancy / (1.0 if data.weights is None else data.weights.mean())
        return Entry(run, flaw(run.model, self.starts.blank, occupancy, rules))

    def varied(self, wanted: int, round: int, failures: int, data: Sample, model: HMM) -> list[HMM]:
        """Half are drawn; the others are the most promising ones that have not yet failed against `model`."""
        with one_thread():
            exchanges = Exchanges(self.starts, data, model, self.rng(1, round))
            half = wanted // 2
            return [
                *map(exchanges.promising, range(failures * half, (failures + 1) * half)),
                *map(exchanges.drawn, range(wanted - half)),
            ]


@dataclass(slots=True, eq=False)
class Search:
    sample: Store
    trial: Trial
    max_iter: int
    costly: bool
    """Whether an update takes long enough to be worth a thread, and to be worth saving."""
    progress: Progress

    def ranked(self, firsts: list[Run | Start], variations: int) -> list[Run]:
        """The runs from best to worst. Those with a flaw come last."""
        entries, starts = self._race(firsts, None, "trying starts"), self.trial.starts
        count, collapsed = starts.blank.n_states, sum(entry.flaw.collapses > 0 for entry in entries)
        if count > 2 and 2 * collapsed > len(entries) > 1:
            # Twin states stay twins, so these reach the sound optima of fewer states, for variations to build on.
            twinned: list[Run | Start] = [Start(n, max(count - 1 - n % 4, 2)) for n in range(len(entries) // 2)]
            entries = sorted(entries + self._race(twinned, None, "trying starts"), key=Entry.rank)
        small = 10 * self.trial.least_gain
        confirmed = sum(abs(run.history[-1] - entries[0].run.history[-1]) < small for run, _ in entries) >= FINALISTS
        failures = 0
        for round in range(HASTY + PATIENT + 2 * count if variations else 0):
            leader = entries[0]
            if failures >= (HASTY if confirmed else PATIENT) or self.max_iter < SHORTEST_RUN:
                break
            vary = partial(self.trial.varied, variations, round, failures)
            (models,) = self.sample.spread(vary, [leader.run.model])
            rival = self._race([Run(model) for model in models], leader, "improving the best start")[0]
            gain = np.inf if rival.flaw < leader.flaw else rival.run.history[-1] - leader.run.history[-1]
            failures = 0 if gain > 10 * small else failures + 1
            if gain > small and rival.flaw <= leader.flaw:
                entries, confirmed = [rival, *entries], confirmed and gain <= 10 * small
        if variations and self.max_iter >= SHORTEST_RUN:  # A probability near 0 may have been given up too soon.
            again = self._race([Run(starts.softened(entries[0].run.model, DOUBT))], None, "improving the best start")
            if again[0].rank(small) < entries[0].rank():
                entries = again + entries
        return [run for run, _ in entries]

    def _race(self, due: list[Run | Start], champion: Entry | None, stage: str) -> list[Entry]:
        """Successive halving (Jamieson and Talwalkar, 2016). When a run collapses, a dropped one takes its place."""
        entries: list[Entry] = []
        places, updates = len(due), FIRST_LAP
        while due:
            climb = partial(self.trial.climbed, min(updates, self.max_iter))
            entries = [entry for entry in entries if entry.run not in due] + self.sample.spread(climb, due, self.costly)
            entries.sort(key=Entry.rank)
            leader = min(champion or entries[0], entries[0], key=Entry.rank)
            self.progress.show(stage, leader.run.history[-1], len(leader.run.history) - 1)
            if (
                self.costly
                and champion
                and not any(champion.flaw)
                and leader.rank(CLEAR_LEAD * self.trial.least_gain) < champion.rank()
            ):
                break  # Its own variations will climb on from here.
            places, updates = max(places // 2, FINALISTS), updates + min(updates, LONGEST_LAP)
            due = [run for run, fault in entries[:places] if fault == leader.flaw and self._goes_on(run, leader.run)]
        return entries

    def _goes_on(self, run: Run, leader: Run) -> bool:
        history = run.history
        if run.stop_reason or len(history) > self.max_iter:
            return False
        recent = history[-1] - history[len(history) // 2]
        return len(history) < 2 * FIRST_LAP or leader.history[-1] - history[-1] <= CATCHING_UP * recent
