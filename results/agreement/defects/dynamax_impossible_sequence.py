# A sequence that the model cannot emit gets a finite log-likelihood, or NaN.
#
# Cause: `_normalize` reports a sum of 0 as 1, so that step and all later ones cost nothing. Where no state at all emits
# the observation, `_condition_on` subtracts -inf from -inf.
#
# When: zeros in both transitions and emissions, or a symbol that no state emits.
#
# Seen in dynamax 1.0.3. Exits with status 1 while the defect lasts.
import math

import jax.numpy as jnp
from dynamax.hidden_markov_model import hmm_filter

# The chain stays in state 0, and only state 1 emits symbol 1.
emissions, x = jnp.array([[1.0, 0.0], [0.5, 0.5]]), jnp.array([0, 1, 0])
posterior = hmm_filter(jnp.array([1.0, 0.0]), jnp.eye(2), jnp.log(emissions.T[x]))

expected, got = -math.inf, float(posterior.marginal_loglik)
print("expected: a log-likelihood of", expected)
print("got:", got)
raise SystemExit(0 if got == expected else 1)
