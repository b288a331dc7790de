# pomegranate, log-likelihood: wrong; from step 673: -837.006, not -828.414
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.99, 0.01], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.9, 0.1], [0.1, 0.9]]),
)
x = [np.repeat([1, 0], [341, 345])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
