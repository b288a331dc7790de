# pomegranate-float32, log-likelihood: wrong; from step 0: -0.997743964, not -0.997743918
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[[1.0]], variances=[[0.7]]),
)
x = [np.array([[0.4]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
