# `fit` returns a model that `score` and `predict` then reject, if the data never leave some state.
#
# Cause: the M-step leaves a row of `transmat_` without counts as zeros, and divides 0 by 0 for the means of a state
# without data. Any values would do there, such as the previous ones.
#
# When: a state that only ends sequences or that nothing reaches, as with too many states; sequences of one step.
#
# Seen in hmmlearn 0.3.3. Exits with status 1 while the defect lasts.
import numpy as np
from hmmlearn.hmm import CategoricalHMM

# Each symbol gives its state away, and state 1 comes only at the end.
X = np.array([[0], [0], [0], [1]])
model = CategoricalHMM(2, n_iter=1, init_params="")
model.startprob_ = np.array([0.5, 0.5])
model.transmat_ = np.array([[0.5, 0.5], [0.5, 0.5]])
model.emissionprob_ = np.eye(2)
model.fit(X)

# State 0 stays twice and leaves once. Row 1 of transmat_ does not enter the likelihood.
expected = np.log(2 / 3 * 2 / 3 * 1 / 3)
print("expected: a log-likelihood of", expected)
try:
    got = model.score(X)
except ValueError as error:
    print("got:", repr(error))
    raise SystemExit(1) from None
print("got:", got)
raise SystemExit(0 if np.isclose(got, expected) else 1)
