# pomegranate, viterbi: raised; ValueError: Parameter probs must have a minimum value above
# 1.1920928955078125e-07
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Bernoulli(probs=[[1.0, 3e-08, 1.0]]),
)
x = [np.array([[1, 0, 1]])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
