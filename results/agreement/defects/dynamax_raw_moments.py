# `fit_em` learns wrong, negative or NaN variances from data far from 0, even with the prior centred on them.
#
# Cause: the scatter comes from sums of x and of x squared, which cancel. Sums about the previous mean would not.
#
# When: in the default float32, values about 1,000 standard deviations from 0 or more, such as air pressure in Pa.
#
# Seen in dynamax 1.0.3. Exits with status 1 while the defect lasts.
import jax.numpy as jnp
import jax.random as jr
from dynamax.hidden_markov_model import GaussianHMM

level, deviations = 10_000.0, jnp.array([-2.0, -1.0, 1.0, 2.0])  # float32 holds their sums exactly.
scale, extra_df = 1.0, 1.0
hmm = GaussianHMM(2, 1, emission_prior_mean=level, emission_prior_scale=scale, emission_prior_extra_df=extra_df)
params, props = hmm.initialize(
    initial_probs=jnp.full(2, 0.5),
    transition_matrix=jnp.full((2, 2), 0.5),
    emission_means=jnp.full((2, 1), level),
    emission_covariances=jnp.ones((2, 1, 1)),
    key=jr.key(0),
)
params, _ = hmm.fit_em(params, props, level + deviations[:, None], num_iters=1, verbose=False)

# The states are alike, so each has half of every step. The mode of its normal-inverse-Wishart posterior:
count, scatter, n_features = len(deviations) / 2, float(jnp.sum(deviations**2)) / 2, 1
expected = (scale + scatter) / ((n_features + extra_df + count) + n_features + 2)
got = params.emissions.covs[0].item()
print("expected: a variance of", expected)
print("got:", got)
raise SystemExit(0 if abs(got / expected - 1) < 1e-3 else 1)
