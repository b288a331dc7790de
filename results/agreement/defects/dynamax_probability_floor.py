# The log-likelihood and posteriors are silently wrong once a state has fallen 35 nats behind and then recovers. An
# impossible sequence gets a finite log-likelihood, or NaN.
#
# Cause: `_normalize` raises every weight between 0 and 1e-15 to 1e-15, so evidence against a state is forgotten, while
# one that underflows in a single step is lost. It reports a sum of 0 as 1, so an impossible step costs nothing. Weights
# kept as logs would need neither guard.
#
# When: zeros or tiny values among the transitions, as in left-to-right models, with well-separated states.
#
# Seen in dynamax 1.0.3. Exits with status 1 while the defect lasts.
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from scipy.special import logsumexp
from scipy.stats import norm

x = np.array([0.0, 10.0, 0.0, 0.0, 0.0])
start, transitions = jnp.array([1.0, 0.0]), jnp.array([[0.9, 0.1], [0.0, 1.0]])
log_likelihoods = jnp.array(norm.logpdf(x[:, None], [0, 10]))

# A path is settled by the number of steps that it spends in state 0.
paths = []
for n in range(1, len(x) + 1):
    chain = (n - 1) * np.log(0.9) + (np.log(0.1) if n < len(x) else 0)
    paths.append(chain + norm.logpdf(x[:n], 0).sum() + norm.logpdf(x[n:], 10).sum())

# The chain stays in state 0, and only state 1 emits symbol 1.
emissions = jnp.array([[1.0, 0.0], [0.5, 0.5]])
impossible = hmm_filter(start, jnp.eye(2), jnp.log(emissions.T[jnp.array([0, 1, 0])]))

expected = [float(logsumexp(paths)), -np.inf]
got = [float(hmm_filter(start, transitions, log_likelihoods).marginal_loglik), float(impossible.marginal_loglik)]
print("expected: log-likelihoods of", expected)
print("got:", got)
raise SystemExit(0 if np.allclose(got, expected) else 1)
