"""Common mistakes, made on purpose: each with the answer that it leads to."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import gammaln

from hmmlab.arrays import Floats
from hmmlab.engines.textbook import ENGINE
from hmmlab.inference.paths import rescore
from hmmlab.model.emissions.categorical import Categorical
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.emissions.poisson import Poisson
from hmmlab.model.hmm import HMM
from hmmlab.model.sequences import Sequences
from hmmlab.referee.cases import as_given, joined
from hmmlab.referee.truth import Truth

Slips = Iterator[tuple[str, Any]]


def right_answer(quantity: str, truth: Truth) -> Any:
    names = {"log-likelihood": "scores", "posteriors": "posteriors", "viterbi": "path", "em": "updated"}
    return getattr(truth, names[quantity])


def slips(quantity: str, truth: Truth) -> Slips:
    for cause, model, data in _misread(quantity, truth.model, truth.data):
        if not (other := Truth(model, data)).doubt(quantity):
            yield cause, right_answer(quantity, other)
    yield from {"log-likelihood": _scores, "posteriors": _posteriors, "viterbi": _paths, "em": _updates}[quantity](
        truth
    )


def _misread(quantity: str, model: HMM, data: Sequences) -> Iterator[tuple[str, HMM, Sequences]]:
    """The right algorithm on the wrong input."""
    moves, emissions, parts = model.transitions, model.emissions, data.split(data.values)
    changes: dict[str, dict[str, Any]] = {
        "the transition matrix is transposed; transitions[i, j] is the move from i to j": {
            "transitions": moves.T.copy()
        },
        "a move is made before the first observation": {"start": model.start @ moves},
        "the start probabilities are replaced by uniform ones": {"start": np.full(len(moves), 1 / len(moves))},
        "the start probabilities are left out": {"start": np.ones(len(moves))},
    }
    if model.end is not None:
        changes["the end probabilities are left out"] = {"end": None}
    if type(emissions) is Gaussian:
        squared = emissions.unchecked(variances=emissions.variances**2)
        changes["variances are taken for standard deviations"] = {"emissions": squared}
    for cause, fields in changes.items():
        yield cause, model.unchecked(**fields), data
    if quantity == "log-likelihood":
        yield "the last observation is left out", model, joined([x[: max(len(x) - 1, 1)] for x in parts])
        yield "the first observation is left out", model, joined([x[min(len(x) - 1, 1) :] for x in parts])
        seen = [x[~np.isnan(as_given(emissions, x)).reshape(len(x), -1).all(axis=1)] for x in parts]
        shortened = joined([kept if len(kept) else x for kept, x in zip(seen, parts)])
        yield "missing steps are dropped, though the chain moves during them", model, shortened
    if quantity == "em":
        yield "the sequences are joined, so moves are counted across their borders", model, joined([data.values])
        yield "only the first sequence is used", model, joined(parts[:1])
        yield "only the last sequence is used", model, joined(parts[-1:])
    if isinstance(emissions, Categorical) and emissions.probs.shape == moves.shape:
        yield (
            "the emission matrix is transposed",
            model.unchecked(emissions=emissions.unchecked(probs=emissions.probs.T.copy())),
            data,
        )


def _scores(truth: Truth) -> Slips:
    scores, model, data = truth.scores, truth.model, truth.data
    yield "logs are to base 2; they must be natural", scores / math.log(2)
    yield "logs are to base 10; they must be natural", scores / math.log(10)
    yield "the sign is reversed", -scores
    yield "it returns the probability, not its log", np.exp(scores)
    yield "it returns the mean per step, not the sum", scores / data.lengths
    yield "an end probability of 1/K is added", scores - math.log(model.n_states)
    if type(model.emissions) in (Gaussian, Poisson):
        terms = (
            gammaln(data.values + 1)
            if type(model.emissions) is Poisson
            else math.log(2 * math.pi) / 2 + 0 * data.values
        )
        constants = np.add.reduceat(np.nansum(terms, axis=1), data.offsets[:-1])
        yield "the density's constant factor is left out", scores + constants
    if truth.possible:
        best = [rescore(model, data.part(n, n + 1), path).log_joint for n, path in enumerate(data.split(truth.path))]
        yield "it scores the best path alone: a maximum stands in place of a sum", np.array(best)


def _filtered(truth: Truth, later: Floats | float = 0.0) -> Floats:
    logs = ENGINE.forward(truth.model, truth.data) + later
    return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))


def _posteriors(truth: Truth) -> Slips:
    joint = truth.posteriors * np.exp(truth.scores).repeat(truth.data.lengths)[:, None]
    yield "it returns filtered probabilities, which see only the past, for smoothed ones", _filtered(truth)
    later = ENGINE.backward(truth.model.unchecked(transitions=truth.model.transitions.T.copy()), truth.data)
    unlevelled = ENGINE.forward(truth.model, truth.data) + later - truth.scores.repeat(truth.data.lengths)[:, None]
    for answer in (_filtered(truth, later), np.exp(unlevelled)):
        yield "the transition matrix is transposed in the backward pass", answer
    twice = ENGINE.backward(truth.model, truth.data) + truth.data.log_table(truth.model.emissions)
    yield "each step's emission counts twice, in the forward and in the backward variable", _filtered(truth, twice)
    yield "it returns the logs of the posteriors", np.log(truth.posteriors)
    yield "the rows are not divided by the likelihood", joint


def _paths(truth: Truth) -> Slips:
    parts = truth.data.split(truth.path)
    yield "it is posterior decoding: the likeliest state at each step, not the best path", truth.posteriors.argmax(1)
    yield "it takes the likeliest filtered state at each step", _filtered(truth).argmax(axis=1)
    yield "it takes the best state at each step and does not trace back", _leaders(truth, greedy=False)
    yield "it is greedy: it takes the best next state and never revises a choice", _leaders(truth, greedy=True)
    yield "the path is reversed", np.concatenate([path[::-1] for path in parts])
    yield "states are numbered from 1", truth.path + 1


def _leaders(truth: Truth, greedy: bool) -> Any:
    (start, moves, _), leaders = truth.model.logs(), []
    for table in truth.data.split(truth.data.log_table(truth.model.emissions)):
        arriving = start
        for logs in table:
            leaders.append((arriving + logs).argmax())
            arriving = moves[leaders[-1]] if greedy else ((arriving + logs)[:, None] + moves).max(axis=0)
    return np.array(leaders)


def _updates(truth: Truth) -> Slips:
    old, new, counts, posteriors = truth.model, truth.updated, truth.statistics, truth.posteriors
    assert new is not None
    products = np.sum([gamma[:-1].T @ gamma[1:] for gamma in truth.data.split(posteriors)], axis=0)
    changes: dict[str, dict[str, Any]] = {
        "start is not updated": {"start": old.start},
        "the transitions are not updated": {"transitions": old.transitions},
        "the emissions are not updated": {"emissions": old.emissions},
        "start is learned from the first sequence only": {"start": posteriors[0]},
        "start is learned from the last sequence only": {"start": posteriors[truth.data.offsets[-2]]},
        "start is learned from all steps, not from the first of each sequence": {"start": posteriors.mean(axis=0)},
        "the transition counts are transposed": {"transitions": _rows(counts.transitions.T)},
        "moves are counted as the product of two steps' posteriors, not jointly": {"transitions": _rows(products)},
        "1 is added to each transition count": {"transitions": _rows(counts.transitions + 1)},
    }
    if type(new.emissions) is Gaussian and type(old.emissions) is Gaussian:
        wider = new.emissions.unchecked(
            variances=new.emissions.variances + (new.emissions.means - old.emissions.means) ** 2
        )
        changes["variances are taken about the old means, not the new ones"] = {"emissions": wider}
    yield from ((cause, new.unchecked(**fields)) for cause, fields in changes.items())
    yield "the model comes back unchanged", old
    if not truth.after_update.doubt("em"):
        yield "it makes two updates", truth.after_update.updated


def _rows(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
