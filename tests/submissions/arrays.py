"""A correct implementation on arrays alone, with batch forms that pad and mask."""

import numpy as np

log_sum = np.logaddexp.reduce


def forward(log_start, log_transitions, log_emissions):
    alpha = np.empty(log_emissions.shape)
    alpha[0] = log_start + log_emissions[0]
    for t in range(1, len(alpha)):
        alpha[t] = log_sum(alpha[t - 1][:, None] + log_transitions) + log_emissions[t]
    return alpha


def backward(log_transitions, log_emissions):
    beta = np.zeros(log_emissions.shape)
    for t in range(len(beta) - 2, -1, -1):
        beta[t] = log_sum(log_transitions + log_emissions[t + 1] + beta[t + 1], axis=1)
    return beta


def log_likelihood(log_start, log_transitions, log_emissions):
    return log_sum(forward(log_start, log_transitions, log_emissions)[-1])


def log_likelihoods(log_emissions, log_start, log_transitions):
    lengths = np.array([len(table) for table in log_emissions])
    padded = np.stack([np.pad(table, [(0, lengths.max() - len(table)), (0, 0)], "edge") for table in log_emissions])
    alpha = log_start + padded[:, 0]
    for t in range(1, lengths.max()):
        stepped = log_sum(alpha[:, :, None] + log_transitions, axis=1) + padded[:, t]
        alpha = np.where((t < lengths)[:, None], stepped, alpha)
    return log_sum(alpha, axis=1)


def batch_posteriors(log_start, log_transitions, log_emissions):
    joint = [forward(log_start, log_transitions, table) + backward(log_transitions, table) for table in log_emissions]
    return [np.exp(logs - log_sum(logs, axis=1, keepdims=True)) for logs in joint]


def em_step(start, transitions, log_emissions):
    with np.errstate(divide="ignore"):
        log_start, log_transitions = np.log(start), np.log(transitions)
    firsts, counts = [], np.zeros(transitions.shape)
    for table in log_emissions:
        alpha, beta = forward(log_start, log_transitions, table), backward(log_transitions, table)
        total = log_sum(alpha[-1])
        firsts.append(np.exp(alpha[0] + beta[0] - total))
        counts += np.exp(alpha[:-1, :, None] + log_transitions + (table + beta)[1:, None] - total).sum(axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    return np.mean(firsts, axis=0), np.divide(counts, totals, out=transitions.copy(), where=totals > 0)
