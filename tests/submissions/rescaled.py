"""Rabiner's rescaling, with zeros handled: right on ordinary data, and wrong once a state falls out of range."""

import numpy as np


def log_likelihood(model, x):
    arriving, total = model.start, 0.0
    for symbol in x:
        alpha = arriving * model.emissions.probs[:, symbol]
        if not alpha.any():
            return -np.inf
        arriving, total = alpha / alpha.sum() @ model.transitions, total + np.log(alpha.sum())
    return total
