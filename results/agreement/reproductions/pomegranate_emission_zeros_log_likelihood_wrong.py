# pomegranate, log-likelihood: wrong; from step 0: nan, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Poisson(rates=[0.0]),
)
x = [np.array([0])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
