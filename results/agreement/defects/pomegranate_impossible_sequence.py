# `DenseHMM.log_probability` gives NaN, not -inf, for a sequence that the model cannot emit.
#
# Cause: once all states are at -inf, `forward` subtracts their maximum from them.
#
# When: a symbol that training never saw. NaN then wins `argmax` when models are compared.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import math

from pomegranate.distributions import Categorical
from pomegranate.hmm import DenseHMM

states = [Categorical([[0.9, 0.1, 0.0]]), Categorical([[0.3, 0.7, 0.0]])]
model = DenseHMM(states, edges=[[0.5, 0.4], [0.4, 0.5]], starts=[0.5, 0.5], ends=[0.1, 0.1])

expected = -math.inf  # No state emits symbol 2.
got = model.log_probability([[[0], [2], [1]]]).item()
print("expected: a log-likelihood of", expected)
print("got:", got)
raise SystemExit(0 if got == expected else 1)
