# With `implementation="scaling"`, `score` is silently wrong and posteriors are NaN once a state has underflowed.
#
# Cause: a state about 745 nats behind the best becomes 0 in the scaled forward variables, and the backward ones
# overflow. The check for underflow looks only at the sum over all states.
#
# When: left-to-right and change-point models, in which nothing leads back to a state, on data that return to it.
#
# Seen in hmmlearn 0.3.3. Exits with status 1 while the defect lasts.
import numpy as np
from hmmlearn.hmm import GaussianHMM
from scipy.special import logsumexp
from scipy.stats import norm

x = np.array([0.0] + [20.0] * 6 + [-10.0] * 7)
model = GaussianHMM(2, "diag", implementation="scaling")
model.startprob_, model.transmat_ = np.array([1.0, 0.0]), np.array([[0.9, 0.1], [0.0, 1.0]])
model.means_, model.covars_ = np.array([[0.0], [10.0]]), np.ones((2, 1))

# A path is settled by the number of steps that it spends in state 0.
paths = []
for n in range(1, len(x) + 1):
    chain = (n - 1) * np.log(0.9) + (np.log(0.1) if n < len(x) else 0)
    paths.append(chain + norm.logpdf(x[:n], 0).sum() + norm.logpdf(x[n:], 10).sum())

expected, got = logsumexp(paths), model.score(x[:, None])
print("expected: a log-likelihood of", expected)
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected) else 1)
