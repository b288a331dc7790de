# hmmlearn-scaling, log-likelihood: wrong; from step 30: -790.632, not -752.722
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.9, 0.1], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 2e-22, 8e-22], [4e-22, 1.0, 6e-22]]),
)
x = [np.repeat([0, 1, 0], [1, 15, 16])]

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
