# pomegranate-float32, log-likelihood: wrong; from step 0: -1.00689, not -2.16977
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[1000000001.9652493], variances=[1.1923235979185347]),
)
x = [np.array([1000000000.3])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
