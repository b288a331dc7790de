# pomegranate-float32, viterbi: wrong; from step 1: the path scores -inf, not -4.23805
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[0.8, 0.2], [0.4, 0.6]],
    emissions=hl.Poisson(rates=[0.0, 2.0]),
)
x = [np.array([0, 3])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
