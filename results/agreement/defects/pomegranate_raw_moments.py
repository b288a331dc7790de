# `Normal.fit` learns wrong variances from data far from 0, or raises on a negative one.
#
# Cause: the variance is the mean of x squared less the squared mean, which cancel. Sums about the previous mean would
# not.
#
# When: in the default float32, values about 1,000 standard deviations from 0 or more, such as air pressure in Pa.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import torch
from pomegranate.distributions import Normal

level, deviations = 10_000.0, torch.tensor([-2.0, -1.0, 1.0, 2.0])  # float32 holds their sums exactly.
normal = Normal([level], [1.0], covariance_type="diag").fit(level + deviations[:, None])

expected, got = deviations.square().mean().item(), normal.covs.item()
print("expected: a variance of", expected)
print("got:", got)
raise SystemExit(0 if abs(got / expected - 1) < 1e-3 else 1)
