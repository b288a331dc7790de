# `DenseHMM` gives a wrong log-likelihood, and wrong or NaN posteriors, once a state has fallen far behind.
#
# Cause: `forward` and `backward` subtract one maximum for all states before `exp` and `matmul`, so a state about
# 104 nats behind the best (745 in float64) becomes 0. A `logsumexp` for each state would keep it.
#
# When: left-to-right and change-point models, in which nothing leads back to a state, on data that return to it.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import numpy as np
from pomegranate.distributions import Normal
from pomegranate.hmm import DenseHMM
from scipy.special import logsumexp
from scipy.stats import norm

x = np.array([0.0] + [10.0] * 3 + [0.0] * 6, dtype=np.float32)
states = [Normal([mean], [1.0], covariance_type="diag") for mean in (0.0, 10.0)]
model = DenseHMM(states, edges=[[0.9, 0.1], [0.0, 1.0]], starts=[1.0, 0.0], ends=[1.0, 1.0])

# A path is settled by the number of steps that it spends in state 0.
paths = []
for n in range(1, len(x) + 1):
    chain = (n - 1) * np.log(0.9) + (np.log(0.1) if n < len(x) else 0)
    paths.append(chain + norm.logpdf(x[:n], 0).sum() + norm.logpdf(x[n:], 10).sum())

expected, got = logsumexp(paths), model.log_probability(x[None, :, None]).item()
print("expected: a log-likelihood of", expected)
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected) else 1)
