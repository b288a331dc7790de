"""A correct implementation in lists and loops, whose Viterbi runs from the end and breaks ties from the start."""

import math


def log(p):
    return math.log(p) if p else -math.inf


def log_sum(terms):
    peak = max(terms)
    return peak if peak == -math.inf else peak + math.log(sum(math.exp(term - peak) for term in terms))


def to_come(model, x, combine):
    """For each step and state, the score of that step's emission and of all that follows; and the logs of the moves."""
    a = [[log(p) for p in row] for row in model.transitions.tolist()]
    b = [[log(p) for p in column] for column in model.emissions.probs.T.tolist()]
    scores = [b[x[-1]]]
    for symbol in x[-2::-1]:
        scores.append([own + combine(added(row, scores[-1])) for own, row in zip(b[symbol], a)])
    return scores[::-1], a


def added(one, other):
    return [p + q for p, q in zip(one, other)]


def log_likelihood(model, x):
    return log_sum(added(map(log, model.start), to_come(model, x, log_sum)[0][0]))


def viterbi(model, x):
    (scores, a), path, entering = to_come(model, x, max), [], list(map(log, model.start))
    for later in scores:
        totals = added(entering, later)
        path.append(totals.index(max(totals)))
        entering = a[path[-1]]
    return path
