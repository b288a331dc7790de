# pomegranate-float32, viterbi: wrong; from step 0: the path scores 43.6977, not 44.2924
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.8, 0.2], [0.3, 0.7]],
    emissions=hl.Gaussian(means=[2e-21, 2e-20], variances=[2e-40, 1e-40]),
)
x = [np.array([1.457464014412684e-20])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
