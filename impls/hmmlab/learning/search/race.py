"""Runs race by successive halving (Jamieson and Talwalkar, 2016), and variations challenge the winner."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hmmlab.learning.loop import Run
from hmmlab.learning.progress import Progress
from hmmlab.learning.search.trial import FAILURES, Entry
from hmmlab.model.hmm import HMM

FIRST_LAP = 9
"""Updates before the weaker half is first dropped. Each lap doubles them."""
FINALISTS = 3
CATCHING_UP = 4
"""A run is given up when the leader is further ahead than this many times what its second half gained."""
MARGIN = 100
"""Two runs are at different optima if their scores differ by this many times the gain that ends a run."""


@dataclass(slots=True, eq=False)
class Race:
    advance: Callable[[int, list[Run | int]], list[Entry | Exception]]
    """Brings runs, or the starts of those numbers, to so many updates in all. One that cannot go on gives its error."""
    max_iter: int
    least_gain: float
    progress: Progress
    entries: list[Entry] = field(default_factory=list)
    """All runs so far, the best first."""
    spikes: list[float] = field(default_factory=list)
    """The objectives that runs had before a spike was removed from them."""
    failures: list[Exception] = field(default_factory=list)

    @property
    def margin(self) -> float:
        return MARGIN * self.least_gain

    def enter(self, due: list[Run | int], stage: str) -> None:
        """Race these runs against each other and the leader. When one fails or falls back, a dropped one goes on."""
        earlier, own, places, updates = self.entries, list[Entry](), len(due), FIRST_LAP
        while due:
            waiting = [entry for entry in own if entry.run not in due]
            own = ranked(waiting + self.arrived(self.advance(min(updates, self.max_iter), due)))
            leader = self.rank(earlier + own)
            self.progress.show(stage, leader.run.history[-1], len(leader.run.history) - 1)
            places, updates = max(places // 2, FINALISTS), 2 * updates
            due = [entry.run for entry in own[:places] if self._goes_on(entry, leader)]

    def challenge(self, vary: Callable[[Entry, int], list[HMM]], patience: int, stage: str) -> None:
        """Race `vary(leader, round)` until so many rounds in a row have found no better optimum."""
        failures = 0
        for round in range(patience + 3 * self.entries[0].run.model.n_states):
            leader = self.entries[0]
            try:
                models = vary(leader, round)
            except FAILURES as error:
                models, self.failures = [], [*self.failures, error]
            self.enter([Run(model) for model in models], stage)
            failures = 0 if self.entries[0].score > leader.score + self.margin else failures + 1
            if failures == patience:
                break

    def arrived(self, results: list[Entry | Exception]) -> list[Entry]:
        """The entries among `results`. Their spikes, and the failures, are kept for the report."""
        entries = [result for result in results if isinstance(result, Entry)]
        self.failures += [result for result in results if isinstance(result, Exception)]
        self.spikes += [entry.spiked for entry in entries]
        return entries

    def rank(self, entries: list[Entry]) -> Entry:
        """Make these the race's entries, and return the leader."""
        if not entries:
            raise self.failures[0]
        self.entries = ranked(entries)
        return self.entries[0]

    def has_set_aside(self) -> bool:
        """Whether a run lost although its likelihood is higher."""
        objectives = [entry.run.history[-1] for entry in self.entries]
        return max(objectives + self.spikes) > objectives[0] + self.margin

    def _goes_on(self, entry: Entry, leader: Entry) -> bool:
        history = entry.run.history
        if entry.run.stop_reason or len(history) > self.max_iter:
            return False
        return leader.score - entry.score <= CATCHING_UP * (history[-1] - history[len(history) // 2])


def ranked(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: -entry.score)
