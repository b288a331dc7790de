"""What in a case sets off each known defect, worked out from the reference's answers and the size of the error.

Each docstring is the rule as the results page states it.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab.referee.truth import Truth
from hmmlab.referee.verdicts import Verdict


class Question:
    """A case, with the quantity, the precision and the error of the answer that failed on it."""

    def __init__(self, truth: Truth, verdict: Verdict) -> None:
        self.truth, self.quantity, self.floats = truth, verdict.quantity, np.finfo(verdict.precision)
        self.emissions, self.error = truth.model.emissions, np.inf if verdict.error is None else verdict.error

    @cached_property
    def variables(self) -> tuple[Floats, Floats]:
        """(T, K) each: the logs of the forward and the backward variables."""
        engine, model, data = hl.get_backend("textbook"), self.truth.model, self.truth.data
        return engine.forward(model, data), engine.backward(model, data)

    @cached_property
    def stakes(self) -> Floats:
        """(T, K): log posteriors. An update divides by a state's count, so there they are shares of a count below 1."""
        logs = _normalised(sum(self.variables))
        return logs - np.minimum(logsumexp(logs, axis=0), 0) if self.quantity == "em" else logs

    @cached_property
    def predicted(self) -> Floats:
        """(T, K): log P(state t = i | x[:t]), among the states that can emit x[t]."""
        table = self.truth.table
        return _normalised(np.where(table > -np.inf, self.variables[0] - table, -np.inf))

    def matters(self, logs: Floats) -> Floats:
        """Whether a change in a probability, given as its log, is beyond rounding."""
        return logs > np.log(1000 * self.floats.eps)


def _normalised(logs: Floats) -> Floats:
    return logs - logsumexp(logs, axis=1, keepdims=True)


def impossible(question: Question) -> bool:
    """a sequence has probability 0"""
    return not question.truth.possible


def one_step(question: Question) -> bool:
    """a sequence has one step"""
    return question.truth.data.lengths.min() == 1


def one_state(question: Question) -> bool:
    """the model has one state"""
    return question.truth.model.n_states == 1


def last_state_ruled_out(question: Question) -> bool:
    """some state cannot be the last"""
    return np.isneginf(question.variables[0][question.truth.data.offsets[1:] - 1]).any()


def rate_of_zero(question: Question) -> bool:
    """a Poisson rate is 0"""
    return isinstance(question.emissions, hl.Poisson) and question.emissions.rates.min() == 0


def mixture_to_float32(question: Question) -> bool:
    """the emissions are a mixture or a product, and the error in float64 is below 1e-5"""
    mixed = isinstance(question.emissions, hl.GaussianMixture | hl.Product)
    return mixed and question.floats.bits == 64 and question.error < 1e-5


def state_without_data(question: Question) -> bool:
    """a state's expected count is 0 at this precision"""
    return question.truth.posteriors.sum(axis=0).min() < question.floats.tiny


def state_never_left(question: Question) -> bool:
    """a state's expected count of transitions from it is 0 at this precision"""
    return question.truth.statistics.transitions.sum(axis=1).min() < question.floats.tiny


def rare_gaussian_state(question: Question) -> bool:
    """a state with diagonal Gaussian emissions has an expected count below 1e-5"""
    return isinstance(question.emissions, hl.Gaussian) and question.truth.posteriors.sum(axis=0).min() < 1e-5


def small_probability(question: Question) -> bool:
    """a learned start or emission probability is between 0 and 1e-6, and the error is below 0.01"""
    learned = question.truth.updated
    probs = np.append(learned.start, getattr(learned.emissions, "probs", []))
    if isinstance(learned.emissions, hl.Bernoulli):
        probs = np.append(probs, 1 - learned.emissions.probs)
    return question.error < 0.01 and ((probs > 0) & (probs < 1e-6)).any()


def far_from_zero(question: Question) -> bool:
    """a learned mean is over 100 standard deviations from 0, and the rounding of its square accounts for the error"""
    learned = question.truth.updated.emissions.parameters()
    if "means" not in learned:
        return False
    variances = learned["variances"] if "variances" in learned else learned["covariances"].diagonal(0, -2, -1)
    ratio = (learned["means"] ** 2 / variances).max()
    return ratio > 100**2 and min(question.error, 1) < 100 * question.floats.eps * ratio


def step_underflows(question: Question) -> bool:
    """an observation has a probability below 1e-300, given those before it"""
    totals = question.truth.data.split(logsumexp(question.variables[0], axis=1))
    return any((np.diff(total, prepend=0) < np.log(1e-300)).any() for total in totals)


def state_underflows(question: Question) -> bool:
    """a state that matters is too far behind the best, in the forward or the backward pass, for this precision"""
    forward, backward = question.variables
    behind = np.minimum(_normalised(forward), _normalised(backward + question.truth.table))
    behind = np.minimum(behind, _normalised(backward))
    return (question.matters(question.stakes) & (behind < np.log(question.floats.tiny))).any()


def weight_below_floor(question: Question) -> bool:
    """a state's weight is between 0 and 1e-15, in a pass that is needed, and raising it to 1e-15 would matter"""
    table = question.truth.table
    passes = [question.predicted] + [_normalised(question.variables[1])] * (question.quantity == "em")
    raised = np.log(1e-15) - (np.array(passes) + table - table.max(axis=1, keepdims=True))
    return ((raised > 0) & question.matters(question.stakes + raised)).any()


def small_prediction(question: Question) -> bool:
    """a state that matters has a predicted probability below 1e-8"""
    return (question.matters(question.stakes) & (question.predicted < np.log(1e-8))).any()
