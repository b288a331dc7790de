"""A user's own pomegranate model as a backend."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import hmmlab as hl
from hmmlab.arrays import Mask
from hmmlab.backend import ModelObject
from hmmlab.model.sequences import Sequences
from hmmlab_adapters.base import Batches, columns, lacking, missing, parts
from hmmlab_adapters.faithful import copied, held_to, updated
from hmmlab_adapters.pomegranate_models import precision, read, tree

METHODS = {"log_likelihoods": "log_probability", "posteriors": "predict_proba", "viterbi": "viterbi"}
Inputs = Callable[[hl.HMM, Sequences, Batches, Mask], list[dict[str, Any]]]


class PomegranateObject(ModelObject):
    """`inputs` gives the keyword arguments for each batch, with tensors of torch's default type."""

    def __init__(self, peer: Any, inputs: Inputs) -> None:
        import torch

        found = read(peer)
        super().__init__(peer, found.model)
        self.peer, self._inputs = copied(peer), inputs
        self._dtype, self._default = found.precision, str(torch.get_default_dtype()).removeprefix("torch.")
        # Parts of pomegranate work in float32 whatever their parameters are, so float64 is not taken on trust.
        self.precision = "float32" if held_to(found.precision, found.probabilities) == "float32" else None
        if reason := _other_update(peer, self.model):
            self.choices["em"] = reason
        if found.equal_ends != 1:
            self.offset = float(np.log(found.equal_ends))
            self.note = (
                f"Its equal end probabilities add {self.offset:.6g} to each sequence's log-likelihood, "
                "which is allowed for."
            )
        elif self.model.end is not None and not self.model.end.any():
            self.note = "None of its states can end a sequence, so all have probability 0: add edges to its end."

    def answer(self, operation: str, data: Sequences) -> Any:
        peer, batches, absent, x = copied(self.peer), Batches(data), missing(self.model, data), columns(data)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*MaskedTensor")
            with precision(self._dtype):
                inputs = self._inputs(self.model, data, batches, absent)
            if any(isinstance(part, hl.Categorical) for part in parts(self.model.emissions)) and (x % 1 == 0).all():
                inputs = [batch | {"X": batch["X"].long()} for batch in inputs]
            with precision(self._default) as torch, torch.no_grad():  # As it is where the object came from.
                if operation == "em_step":
                    if absent.any() or data.known is not None or data.weights is not None:
                        raise lacking(self.name, "an update with gaps, known states or weights in hl.compare")
                    peer.max_iter, peer.verbose = 1, False
                    peer.fit([batch["X"] for batch in inputs])
                    return None, updated(lambda fitted: read(fitted).model, peer)
                method = getattr(peer, METHODS[operation])
                # By position, since an override may give it another name.
                results = [torch.as_tensor(method(batch.pop("X"), **batch)).cpu() for batch in inputs]
        if operation == "log_likelihoods":
            return batches.per_sequence(results)
        return batches.per_step(results) if operation == "posteriors" else (batches.per_step(results), None)


def _other_update(peer: Any, model: hl.HMM) -> str:
    """Why its `fit` is not meant to make the Baum-Welch update of `model`; empty if it is."""
    holders = [holder for part in tree(peer) for holder in (part, *part.parameters(recurse=False))]
    for setting in ("inertia", "frozen", "pseudocount"):
        if any(getattr(holder, setting, False) for holder in holders):
            return f"with {setting} set, its fit is not Baum-Welch"
    return "its fit learns end probabilities, which this model does not have" if model.end is None else ""
