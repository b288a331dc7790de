# hmmlearn-scaling, log-likelihood: raised; ValueError: forward pass failed with underflow; consider
# using implementation='log' instead
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[1.0, 0.0], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 1e-200], [0.0, 1.0]]),
)
x = [np.array([1, 1, 0])]

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
