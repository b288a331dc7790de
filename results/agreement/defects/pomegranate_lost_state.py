# `DenseHMM` gives a wrong log-likelihood, and wrong or NaN posteriors, once a state has fallen far behind. An
# impossible sequence gets NaN in place of -inf.
#
# Cause: `forward` and `backward` subtract one maximum for all states before `exp` and `matmul`, so a state about
# 104 nats behind the best (745 in float64) becomes 0, and a maximum of -inf gives NaN. A `logsumexp` for each state
# would mend both.
#
# When: left-to-right and change-point models, in which nothing leads back to a state, on data that return to it;
# a symbol that training never saw.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import numpy as np
from pomegranate.distributions import Categorical, Normal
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

# No state emits symbol 2.
states = [Categorical([[0.9, 0.1, 0.0]]), Categorical([[0.3, 0.7, 0.0]])]
other = DenseHMM(states, edges=[[0.5, 0.4], [0.4, 0.5]], starts=[0.5, 0.5], ends=[0.1, 0.1])

expected = [float(logsumexp(paths)), -np.inf]
got = [model.log_probability(x[None, :, None]).item(), other.log_probability([[[0], [2], [1]]]).item()]
print("expected: log-likelihoods of", expected)
print("got:", got)
raise SystemExit(0 if np.allclose(got, expected) else 1)
