# `GaussianHMM.fit` learns wrong or negative variances from data far from 0.
#
# Cause: the scatter comes from sums of x and of x squared, which cancel. Sums about the previous mean would not.
#
# When: values about 1e7 standard deviations from 0 or more, such as timestamps.
#
# Seen in hmmlearn 0.3.3. Exits with status 1 while the defect lasts.
import numpy as np
from hmmlearn.hmm import GaussianHMM

level, deviations = 1e9, np.array([-2.0, -1.0, 1.0, 2.0])
model = GaussianHMM(1, "diag", covars_prior=0, n_iter=1, init_params="")
model.startprob_, model.transmat_ = np.ones(1), np.ones((1, 1))
model.means_, model.covars_ = np.array([[level]]), np.ones((1, 1))
model.fit(level + deviations[:, None])

expected, got = np.mean(deviations**2), model.covars_.item()  # One state has all the data.
print("expected: a variance of", expected)
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected, rtol=1e-3) else 1)
