# pomegranate-float32, log-likelihood: wrong; from step 0: -19.6943932, not -19.6943957
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.09013, 0.1627, 0.59447, 0.1527]]),
)
x = [np.array([0, 2, 0, 2, 0, 0, 0, 3, 2, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
