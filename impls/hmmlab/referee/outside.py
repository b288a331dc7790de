"""What all code from outside has in common, whether it is Python functions or a program in another language."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

from hmmlab.backend import Backend
from hmmlab.errors import UnsupportedError
from hmmlab.model.emissions.base import Emissions
from hmmlab.model.emissions.precomputed import Precomputed
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.declaration import BATCH, QUANTITY, Declaration
from hmmlab.referee.judging import judge
from hmmlab.referee.truth import Truth


class Submission(Backend, ABC):
    """Code that declares its functions, and is asked only what it declares.

    `families`, `end` and `missing` replace what it declares, and `precision` holds if it declares none. Where a
    function has both forms, `batch` picks one; by default both are called, and the worse answer stands.
    """

    def __init__(self, name: str, **options: Any) -> None:
        if unknown := options.keys() - {"families", "end", "missing", "precision", "batch"}:
            raise TypeError(f"unexpected keywords: {', '.join(sorted(unknown))}")
        self.name, self.options = name, {key: value for key, value in options.items() if value is not None}

    @abstractmethod
    def declared(self) -> Declaration:
        """In the code's own words. This runs it, so it belongs where the backend runs."""

    @abstractmethod
    def call(self, function: str, model: HMM, data: Sequences) -> Any:
        """The answer of one function, in the form of the backend's method."""

    def declaration(self) -> Declaration:
        """What is declared, under the options."""
        own, given = self.declared(), [self.options.get(key) for key in ("families", "end", "missing")]
        functions = {name: scope.declaring(*given) for name, scope in own.functions.items()}
        return replace(own, functions=functions, precision=own.precision or self.options.get("precision"))

    def quantities(self) -> list[str]:
        return list(dict.fromkeys(QUANTITY[name] for name in self.declared().functions))

    def arguments(self) -> tuple[Any, ...] | None:
        """Those with which its class makes it again, beside the options; None if it cannot be written down."""
        return None

    def with_options(self, **options: Any) -> Self:
        other = object.__new__(type(self))  # copy.copy would pack the code up as for a worker.
        vars(other).update(vars(self))
        Submission.__init__(other, self.name, **self.options | options)
        return other

    @property
    def precision(self) -> str | None:  # type: ignore[override]
        return self.declaration().precision

    def load(self) -> None:
        self.declaration()

    def log_likelihoods(self, model: HMM, data: Sequences) -> Any:
        return self._answer("log-likelihood", model, data)

    def posteriors(self, model: HMM, data: Sequences) -> Any:
        return self._answer("posteriors", model, data)

    def viterbi(self, model: HMM, data: Sequences) -> Any:
        return self._answer("viterbi", model, data)

    def em_step(self, model: HMM, data: Sequences) -> Any:
        return self._answer("em", model, data)

    def _answer(self, quantity: str, model: HMM, data: Sequences) -> Any:
        forms = [name for name in self.declared().functions if QUANTITY[name] == quantity]
        forms = [name for name in forms if (name in BATCH.values()) == self.options.get("batch")] or forms
        answers, refusal = [], UnsupportedError(f"{self.name} has no function for {quantity}")
        for name in forms:
            try:
                answers.append(self._within_scope(name, model, data))
            except UnsupportedError as error:
                refusal = error
        if not answers:
            raise refusal
        return answers[0] if len(answers) == 1 else _worst(quantity, Truth(model, data), answers)

    def _within_scope(self, function: str, model: HMM, data: Sequences) -> Any:
        if lacking := self.declaration().functions[function].lacks(model, data):
            raise UnsupportedError(f"{self.name} does not declare {lacking}")
        return self.call(function, model, data)


def reference_emissions(model: HMM, data: Sequences) -> Emissions:
    """The updated emissions, to complete the update of code that sees only their table and so learns only the chain."""
    updated = None if isinstance(model.emissions, Precomputed) else Truth(model, data).updated
    return (updated or model).emissions


def _worst(quantity: str, truth: Truth, answers: list[Any]) -> Any:
    verdicts = [judge(quantity, truth, answer) for answer in answers]
    return max(zip(verdicts, answers), key=lambda pair: (not pair[0].right, pair[0].error or 0.0))[1]
