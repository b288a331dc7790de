# pomegranate-float32, log-likelihood: wrong; from step 0: -8.8048744, not -8.8048753
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.2, 0.8], [0.8, 0.2]],
    emissions=hl.Categorical(probs=[[0.5, 0.1, 0.3, 0.1], [0.5, 0.1, 0.3, 0.1]]),
)
x = [np.array([3, 2, 1, 0, 3])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
