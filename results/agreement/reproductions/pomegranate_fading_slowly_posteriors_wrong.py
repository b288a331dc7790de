# pomegranate, posteriors: wrong; from step 1: state 0 has 1, not 0.896683
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.99, 0.01], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.9, 0.1], [0.1, 0.9]]),
)
x = [np.repeat([1, 0], [341, 342])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
