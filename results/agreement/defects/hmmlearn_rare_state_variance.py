# `GaussianHMM.fit` shrinks the variance of a state whose expected count is below 1e-5.
#
# Cause: for "diag" and "spherical", the M-step divides the scatter by `np.maximum(count, 1e-5)`. "full" divides by
# the count.
#
# When: with `covars_prior=0`, a state that starts far from the data. The default prior outweighs the error.
#
# Seen in hmmlearn 0.3.3. Exits with status 1 while the defect lasts.
import numpy as np
from hmmlearn.hmm import GaussianHMM

X = np.array([[-2.0], [-1.0], [1.0], [2.0]])
model = GaussianHMM(2, "diag", covars_prior=0, n_iter=1, init_params="")
model.startprob_ = np.array([1 - 1e-8, 1e-8])
model.transmat_ = np.array([model.startprob_, model.startprob_])
model.means_, model.covars_ = np.zeros((2, 1)), np.ones((2, 1))
model.fit(X)

# The states emit alike, so state 1 has a posterior of 1e-8 at every step: its weighted variance is the plain one.
expected, got = X.var(), model.covars_[1].item()
print("expected: a variance of", expected)
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected) else 1)
