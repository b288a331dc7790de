# pomegranate-float32, em: wrong; variances[0, 2] is 0.0011838675, not 0.0011839436
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[0.7, 0.3], [0.3, 0.7]],
    emissions=hl.Gaussian(means=[[-0.02, -0.5, -0.2], [0.4, 0.7, 0.6]], variances=[[2.0, 0.6, 2.0],
        [1.0, 0.9, 0.9]]),
)
x = [np.array([[-0.9, -2.1, 1.0], [-0.5, 2.2, 0.7]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
