"""The log-likelihood of data in shards or on a cluster."""

from functools import partial
from typing import Any

import numpy as np

from hmmlab.backend import Backend
from hmmlab.errors import HMMError
from hmmlab.inference.asking import checked, require_model
from hmmlab.model.frames import Columns
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.sharding.parts import Batch
from hmmlab.sharding.shards import shared_columns
from hmmlab.sharding.stores import open_store


def sharded_log_likelihood(model: HMM, x: Any, lengths: Any, per_sequence: bool, backend: Backend, client: Any) -> Any:
    """Like the call on one array, it takes no notice of the states and weights that a shard holds for fitting."""
    require_model(model)
    store = open_store(Batch(x, lengths), partial(_checked, model), client)
    results = store.map(partial(_scores, model, backend, per_sequence))
    shared_columns(x, [result and result[1] for result in results], any_order=False)
    if not (scores := [result[0] for result in results if result]):
        raise HMMError("x holds no sequence: every shard is empty")
    return np.concatenate(scores) if per_sequence else float(np.sum(scores))


def _checked(model: HMM, batch: Batch) -> Sequences:
    return checked(model, batch.x, batch.lengths)


def _scores(model: HMM, backend: Backend, per_sequence: bool, data: Sequences) -> tuple[Any, Columns | None]:
    scores = backend.log_likelihoods(model, data)
    return scores if per_sequence else data.total(scores), data.columns
