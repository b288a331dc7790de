# hmmlearn, em: wrong; variances[1] is 4.37957e-05, not 0.134307
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.999999997, 3e-09], [0.6, 0.4]],
    emissions=hl.Gaussian(means=[-0.1, 1.0], variances=[2.0, 1.0]),
)
x = [np.array([0.2, -2.2, 0.2])]

backend = 'hmmlearn'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
