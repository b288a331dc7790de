# `Poisson` with a rate of 0 scores a count of 0 as NaN, which spreads to every answer of an HMM.
#
# Cause: `log_probability` multiplies the count by the log of the rate, 0 by -inf. `torch.xlogy` gives 0 there.
#
# When: a silent state, or a feature that is always 0 in some state. `fit` itself learns such a rate.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
from pomegranate.distributions import Poisson

silent = Poisson().fit([[0.0], [0.0], [0.0]])

expected = 0.0  # At a rate of 0, the count is 0 with probability 1.
got = silent.log_probability([[0.0]]).item()
print("expected: a log-probability of", expected)
print("got:", got)
raise SystemExit(0 if abs(got - expected) < 1e-6 else 1)
