"""hmmlearn, with its priors switched off."""

import copy
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Array, Ints
from hmmlab.backend import ModelObject, Prepared
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Adapter, columns, comes_from, lacking
from hmmlab_adapters.hmmlearn_models import from_hmmlearn, quiet, to_hmmlearn
from hmmlab_adapters.hmmlearn_object import HmmlearnObject


class Hmmlearn(Adapter):
    library, module = "hmmlearn", "hmmlearn.hmm"
    precision = "float64"

    def __init__(self, name: str, implementation: str) -> None:
        self.name, self.implementation = name, implementation

    def wrap(self, foreign: Any) -> ModelObject | None:
        return HmmlearnObject(foreign) if comes_from(self.library, foreign) else None

    def adopt(self, foreign: object) -> hl.HMM | None:
        return from_hmmlearn(foreign) if comes_from(self.library, foreign) else None

    def _public(self, operation: str, model: hl.HMM, data: Sequences) -> Prepared:
        if operation != "log_likelihoods":
            return self.prepare(operation, model, data)
        peer, x = self._converted(operation, model, data)
        return Prepared(lambda: [peer.score(part) for part in data.split(x)], np.array)

    def prepare(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> Prepared:
        """The prepared log-likelihoods are one number, their sum, since that is all that one call of `score` gives."""
        (peer, x), lengths = self._converted(operation, model, data, updates), data.lengths
        match operation:
            case "log_likelihoods":
                return Prepared(lambda: peer.score(x, lengths), np.atleast_1d)
            case "forward" | "backward" if self.implementation == "log":  # No public method returns them.
                peer._check()
                lattice, parts = 3 if operation == "forward" else 4, data.split(x)
                return Prepared(lambda: [peer._fit_log(part)[lattice] for part in parts], np.concatenate)
            case "posteriors":
                return Prepared(lambda: peer.predict_proba(x, lengths), np.asarray)
            case "viterbi":
                return Prepared(lambda: peer.predict(x, lengths), lambda states: (states, None))
            case "em_step":
                self._require_textbook_update(model.emissions)
                return Prepared(
                    lambda: _fitted(copy.copy(peer), x, lengths),
                    lambda new: (new.monitor_.history[-1], self._updated(model, lambda: from_hmmlearn(new))),
                )
        raise lacking(self.name, f"{operation} variables")

    def _converted(self, operation: str, model: hl.HMM, data: Sequences, updates: int = 1) -> tuple[Any, Array]:
        peer, x = to_hmmlearn(model, implementation=self.implementation, n_iter=updates, tol=-np.inf), columns(data)
        self._require_plain(operation, model, data)
        if isinstance(model.emissions, hl.Multinomial):
            x = x.astype(np.intp)
            peer.n_trials = x.sum(axis=1)
        return peer, x

    def _require_textbook_update(self, emissions: hl.Emissions) -> None:
        if isinstance(emissions, hl.GaussianMixture):
            raise lacking(self.name, "the Baum-Welch update of a mixture: it centres covariances on the previous means")
        if isinstance(emissions, hl.Gaussian) and emissions.tied and emissions.n_features > 1:
            raise lacking(self.name, "learning tied variances of independent features")


def _fitted(peer: Any, x: Array, lengths: Ints) -> Any:
    with quiet():
        return peer.fit(x, lengths)


LOG = Hmmlearn("hmmlearn", "log")
SCALING = Hmmlearn("hmmlearn-scaling", "scaling")
