"""A run on disk, from which a fit resumes to the result that it would have reached anyway."""

import hashlib
import json
import math
import os
import time
from pathlib import Path
from typing import Any

from hmmlab.errors import HMMError
from hmmlab.formats.model_file import from_record, read_json, to_record, write_json
from hmmlab.learning.loop import Climber, Run
from hmmlab.model.hmm import HMM
from hmmlab.model.rules import Rules

FORMAT, VERSION = "hmmlab-checkpoint", 1
WORK_PER_WRITE = 20
"""A checkpoint is written once this many times the last one's writing time has passed."""


class Checkpoint:
    """Belongs to one fit: its first model, rules and `settings`. `max_iter` may grow between calls."""

    def __init__(self, path: str | os.PathLike[str], model: HMM, rules: Rules, settings: Any) -> None:
        self.path, self.due = path, 0.0
        facts = [to_record(model), rules.frozen, rules.pseudocounts, rules.priors, settings]
        text = json.dumps(facts, sort_keys=True, default=lambda array: array.tolist())
        self.fit = hashlib.sha256(text.encode()).hexdigest()

    def load(self, climber: Climber) -> Run | None:
        """The saved run, or None if there is no file yet."""
        if not Path(self.path).exists():
            return None
        record = read_json(self.path, FORMAT, VERSION)
        if record.get("fit") != self.fit:
            raise self._foreign("another starting model, other settings or other data")
        try:
            previous = record["previous"] and from_record(record["previous"])
            history, reach = [float(value) for value in record["history"]], float(record["reach"])
            run, saved = Run(from_record(record["model"]), history, record["stop_reason"], previous, reach), history[-1]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise HMMError(f"{self.path} is a damaged checkpoint ({type(error).__name__}: {error})") from None
        climber.begin(run)
        if not math.isclose(climber.objective(run.model, run.score), saved, rel_tol=1e-11, abs_tol=1e-11):
            raise self._foreign("other data")
        return run

    def save(self, run: Run) -> None:
        began = time.monotonic()
        record = {"format": FORMAT, "version": VERSION, "fit": self.fit, "stop_reason": run.stop_reason}
        models = {"model": to_record(run.model), "previous": run.previous and to_record(run.previous)}
        write_json(record | {"history": run.history, "reach": run.reach} | models, self.path)
        self.due = time.monotonic() + WORK_PER_WRITE * (time.monotonic() - began)

    def save_if_due(self, run: Run) -> None:
        if time.monotonic() >= self.due:
            self.save(run)

    def _foreign(self, difference: str) -> HMMError:
        return HMMError(f"checkpoint {self.path} is of a fit with {difference}; delete it or choose another path")
