# pomegranate-float32, log-likelihood: wrong; from step 0: -2.98023e-08, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.2961, 0.7039],
    transitions=[[0.7812, 0.2188], [0.3963, 0.6037]],
    emissions=hl.Categorical(probs=[[1.0], [1.0]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
