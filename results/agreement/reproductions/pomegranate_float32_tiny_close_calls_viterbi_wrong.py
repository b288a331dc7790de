# pomegranate-float32, viterbi: wrong; from step 0: the path scores -inf, not -369.618
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 1e-160],
    transitions=[[1.0, 1e-130], [1e-110, 1.0]],
    emissions=hl.Categorical(probs=[[0.0, 1.0], [0.3, 0.7]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
