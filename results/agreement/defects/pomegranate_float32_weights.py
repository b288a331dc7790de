# In float64, mixtures and `IndependentComponents` learn their parameters to float32 only.
#
# Cause: their `summarize` casts `sample_weight`, which in an HMM holds the posteriors, to `torch.float32`.
#
# When: only where more than 7 digits matter, as in comparing programs or with a tight `tol`.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import torch
from pomegranate.distributions import IndependentComponents, Poisson

torch.set_default_dtype(torch.float64)
X, weights = torch.tensor([[1.0, 1.0], [9.0, 9.0]]), torch.tensor([0.1, 0.9])
both = IndependentComponents([Poisson([1.0]), Poisson([1.0])]).fit(X, sample_weight=weights)

expected, got = 0.1 * 1 + 0.9 * 9, both.distributions[0].lambdas.item()  # The weighted mean.
print("expected: a rate of", expected)
print("got:", got)
raise SystemExit(0 if abs(got - expected) < 1e-12 else 1)
