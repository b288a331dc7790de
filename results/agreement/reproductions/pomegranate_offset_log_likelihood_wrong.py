# pomegranate, log-likelihood: wrong; from step 0: -8.597353767, not -8.597353655
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.GaussianMixture(weights=[[0.3, 0.4, 0.3]], means=[[[1000000000.0, 1000000000.0],
        [1000000000.0, 1000000000.0], [1000000000.0, 1000000000.0]]], covariances=[[[[0.8, -0.2],
        [-0.2, 0.9]], [[1.0, 0.4], [0.4, 1.0]], [[1.0, 0.02], [0.02, 0.6]]]]),
)
x = [np.array([[999999999.6, 1000000003.3]])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
