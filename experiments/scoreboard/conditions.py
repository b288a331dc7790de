"""What in a case sets off each known defect, worked out from the reference's answers and never from the peer's.

Each docstring is the rule as the results page states it.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

import hmmlab as hl
from hmmlab.arrays import Floats
from hmmlab.referee.truth import Truth


class Question:
    """One quantity of a case, at the precision of the backend that failed on it."""

    def __init__(self, truth: Truth, quantity: str, precision: str) -> None:
        self.truth, self.quantity, self.floats = truth, quantity, np.finfo(precision)
        self.emissions = truth.model.emissions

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


def rate_of_zero(question: Question) -> bool:
    """a Poisson rate is 0"""
    return isinstance(question.emissions, hl.Poisson) and question.emissions.rates.min() == 0


def mixture_or_product(question: Question) -> bool:
    """the emissions are a mixture or a product, in float64"""
    return isinstance(question.emissions, hl.GaussianMixture | hl.Product) and question.floats.bits == 64


def state_without_data(question: Question) -> bool:
    """a state's expected count is 0 at this precision"""
    return question.truth.posteriors.sum(axis=0).min() < question.floats.tiny


def state_never_left(question: Question) -> bool:
    """a state's expected count of transitions from it is 0 at this precision"""
    return question.truth.statistics.transitions.sum(axis=1).min() < question.floats.tiny


def rare_gaussian_state(question: Question) -> bool:
    """a state with diagonal Gaussian emissions has an expected count below 1e-5"""
    return isinstance(question.emissions, hl.Gaussian) and question.truth.posteriors.sum(axis=0).min() < 1e-5


def far_from_zero(question: Question) -> bool:
    """a learned mean is over 100 of its standard deviations from 0"""
    learned = question.truth.updated.emissions.parameters()
    if "means" not in learned:
        return False
    variances = learned["variances"] if "variances" in learned else learned["covariances"].diagonal(0, -2, -1)
    return (learned["means"] ** 2 > 100**2 * variances).any()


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
