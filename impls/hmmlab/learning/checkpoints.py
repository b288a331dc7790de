"""A run on disk, from which a fit resumes to the result that it would have reached anyway."""

import hashlib
import json
import math
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from hmmlab.errors import HMMError, ImpossibleSequenceError
from hmmlab.formats.model_file import from_record, read_json, to_record, write_json
from hmmlab.learning.loop import Climber, Run
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules

FORMAT, VERSION = "hmmlab-checkpoint", 1
WORK_PER_WRITE = 20
"""A checkpoint is written once this many times the last one's writing time has passed."""
SAME_SCORE = 1e-11
"""The data are known by the saved model's score, which other threads or shards change by rounding alone."""


class Checkpoint:
    """Belongs to one fit: its first model, rules and `settings`. `max_iter` may grow between calls."""

    def __init__(self, path: str | os.PathLike[str], model: HMM, rules: Rules, settings: Any) -> None:
        if not isinstance(path, str | os.PathLike):
            raise HMMError(f"checkpoint must be the path of a file, not {path!r}")
        self.path, self.due = Path(path), 0.0
        self.notes: list[str] = []
        """What the search that led to the run had to say."""
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise HMMError(f"checkpoint {path} must be a file in a folder that exists")
        facts = [_record(model), rules.frozen, rules.pseudocounts, rules.priors, settings]
        text = json.dumps(facts, sort_keys=True, default=lambda array: np.asarray(array).tolist())
        self.fit = hashlib.sha256(text.encode()).hexdigest()

    def load(self, climber: Climber) -> Run | None:
        """The saved run, or None if there is none yet."""
        if not self.path.is_file() or not self.path.stat().st_size:  # mktemp leaves an empty file.
            return None
        record = read_json(self.path, FORMAT, VERSION)
        try:
            fit, previous = record["fit"], record["previous"] and from_record(record["previous"])
            history, reach = [float(value) for value in record["history"]], float(record["reach"])
            run, saved = Run(from_record(record["model"]), history, record["stop_reason"], previous, reach), history[-1]
            self.notes = list(map(str, record.get("notes", ())))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self._refusal(f"is damaged ({type(error).__name__}: {error})") from None
        if fit != self.fit:
            raise self._refusal("is of a fit with another starting model, other settings or other data")
        try:
            climber.begin(run)
        except ImpossibleSequenceError:
            run.score = -math.inf
        if not math.isclose(climber.objective(run.model, run.score), saved, rel_tol=SAME_SCORE, abs_tol=SAME_SCORE):
            raise self._refusal("is of a fit to other data")
        return run

    def save(self, run: Run) -> None:
        began = time.monotonic()
        record = {"fit": self.fit, "stop_reason": run.stop_reason, "history": run.history, "reach": run.reach}
        models = {"model": _record(run.model), "previous": run.previous and _record(run.previous)}
        write_json({"format": FORMAT, "version": VERSION, **record, "notes": self.notes, **models}, self.path)
        self.due = time.monotonic() + WORK_PER_WRITE * (time.monotonic() - began)

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() >= self.due:
            self.save(run)

    def _refusal(self, cause: str) -> HMMError:
        return HMMError(f"checkpoint {self.path} {cause}; delete it or choose another path")


def _record(model: HMM) -> dict[str, Any]:
    """Without the names of the columns, which change no number and which the resuming call supplies."""
    return {name: value for name, value in to_record(model).items() if name != "columns"}
