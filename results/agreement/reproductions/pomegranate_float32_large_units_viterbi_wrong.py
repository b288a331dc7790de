# pomegranate-float32, viterbi: wrong; from step 0: the path scores -49.8449, not -47.9839
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.4, 0.6], [0.3, 0.7]],
    emissions=hl.Gaussian(means=[-4e+19, 2e+20], variances=[2e+40, 1e+40]),
)
x = [np.array([2.4403139874304934e+20])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
