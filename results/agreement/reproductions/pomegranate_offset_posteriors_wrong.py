# pomegranate, posteriors: wrong; from step 0: state 0 has 0.285068042, not 0.285068066
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.8, 0.2], [0.2, 0.8]],
    emissions=hl.GaussianMixture(weights=[[0.3, 0.4, 0.3], [0.2, 0.3, 0.5]], means=[[[1000000000.0,
        1000000000.0], [1000000000.0, 1000000000.0], [1000000000.0, 1000000000.0]], [[1000000000.0,
        1000000000.0], [1000000000.0, 1000000000.0], [1000000000.0, 1000000000.0]]],
        covariances=[[[[0.8, -0.2], [-0.2, 0.9]], [[1.0, 0.4], [0.4, 1.0]], [[1.0, 0.02], [0.02,
        0.6]]], [[[1.0, 0.0008], [0.0008, 0.8]], [[1.0, 0.5], [0.5, 1.0]], [[0.7, -0.1], [-0.1,
        1.0]]]]),
)
x = [np.array([[999999999.6, 1000000003.3]])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
