# `DenseHMM.predict_proba`, `predict` and `fit` crash on a sequence of one step.
#
# Cause: `forward_backward` calls `reshape(n, l - 1, -1)`, and torch cannot infer the -1 of an empty tensor.
#
# When: any data set that holds such a sequence, such as a sentence of one word.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import numpy as np
from pomegranate.distributions import Categorical
from pomegranate.hmm import DenseHMM

states = [Categorical([[0.9, 0.1]]), Categorical([[0.3, 0.7]])]
model = DenseHMM(states, edges=[[0.5, 0.4], [0.4, 0.5]], starts=[0.5, 0.5], ends=[0.1, 0.1])

expected = np.array([0.9, 0.3]) / (0.9 + 0.3)  # Bayes' rule for symbol 0: starts and ends are equal.
print("expected: posteriors of", expected)
try:
    got = model.predict_proba([[[0]]])[0, 0].numpy()
except RuntimeError as error:
    print("got:", repr(error))
    raise SystemExit(1) from None
print("got:", got)
raise SystemExit(0 if np.allclose(got, expected) else 1)
