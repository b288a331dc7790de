"""A correct implementation with no logs in its recursions: each state's value has a binary exponent of its own."""

import math

import numpy as np

import hmmlab as hl

NOTHING = -(10**9)


def split(values, powers=0):
    fractions, more = np.frexp(values)
    return fractions, np.where(fractions > 0, more + powers, NOTHING)


def times(one, other):
    return split(one[0] * other[0], one[1] + other[1])


def plain(fractions, powers, axis):
    peak = powers.max(axis=axis, keepdims=True)
    return np.ldexp(fractions, powers - peak), peak.squeeze(axis)


def moved(value, a):
    terms, peak = plain(*times((value[0][:, None], value[1][:, None]), a), axis=0)
    return split(terms.sum(axis=0), peak)


def sweep(first, transitions, b):
    """What arrives at each step, before that step's emission."""
    a, arriving = split(transitions), [split(first)]
    for column in b[:-1]:
        arriving.append(moved(times(arriving[-1], split(column)), a))
    return tuple(np.array(part) for part in zip(*arriving))


def variables(model, x):
    b = model.emissions.probs.T[x]
    later = tuple(part[::-1] for part in sweep(np.ones(model.n_states), model.transitions.T, b[::-1]))
    return times(sweep(model.start, model.transitions, b), split(b)), later, split(b)


def shares(value, axis):
    terms = plain(*value, axis)[0]
    return terms / terms.sum(axis=axis, keepdims=True)


def log_likelihood(model, x):
    b = model.emissions.probs.T[x]
    terms, peak = plain(*(part[-1] for part in times(sweep(model.start, model.transitions, b), split(b))), axis=0)
    return math.log(terms.sum()) + peak * math.log(2) if terms.any() else -math.inf


def posteriors(model, x):
    return shares(times(*variables(model, x)[:2]), 1).tolist()


def em_step(model, sequences):
    start, moves, emitted = (np.zeros(values.shape) for values in model.parameters().values())
    for x in sequences:
        alpha, beta, b = variables(model, x)
        gamma = shares(times(alpha, beta), 1)
        start += gamma[0]
        np.add.at(emitted.T, x, gamma)
        leaving = times([part[:-1, :, None] for part in alpha], split(model.transitions))
        moves += shares(times(leaving, [part[1:, None] for part in times(b, beta)]), (1, 2)).sum(axis=0)
    for counts in (moves, emitted):
        counts[counts.sum(axis=1) == 0] = 1
        counts /= counts.sum(axis=1, keepdims=True)
    return hl.HMM(start / start.sum(), moves, hl.Categorical(emitted))
