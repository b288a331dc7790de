# pomegranate-float32, log-likelihood: wrong; from step 0: nan, not -48.7495
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[-4e+19], variances=[2e+40]),
)
x = [np.array([-2.793591430167091e+20])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
