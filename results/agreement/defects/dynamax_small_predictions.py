# `smoother` and the transition counts of EM ignore a state whose predicted probability is below 1e-8.
#
# Cause: they guard a division with `jnp.isclose(predicted_probs_next, 0.0)`, whose absolute tolerance is 1e-8. A test
# for exactly 0 would do.
#
# When: rare transitions, or zeros among the transitions, where later data favour the unlikely state.
#
# Seen in dynamax 1.0.3. Exits with status 1 while the defect lasts.
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_smoother
from scipy.special import softmax
from scipy.stats import norm

x = np.array([0.0, 7.0, 7.0])
log_likelihoods = norm.logpdf(x[:, None], [0, 7])
posterior = hmm_smoother(jnp.array([0.5, 0.5]), jnp.eye(2), jnp.array(log_likelihoods))

# The state never changes, so there are two paths, and every step has the same posterior.
expected, got = softmax(log_likelihoods.sum(axis=0))[1], float(posterior.smoothed_probs[0, 1])
print("expected: at the first step, state 1 has a posterior of", expected)
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected) else 1)
