# pomegranate-float32, viterbi: wrong; from step 0: the path scores -692.385, not -687.597
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.2, 0.8],
    transitions=[[0.5, 0.5], [0.4, 0.6]],
    emissions=hl.Categorical(probs=[[1e-300, 1.0], [3e-299, 1.0]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
