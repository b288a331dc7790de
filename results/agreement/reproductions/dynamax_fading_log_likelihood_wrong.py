# dynamax, log-likelihood: wrong; from step 0: -34.5388, not -49.9637
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.9, 0.1], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[2e-22, 1.0], [1.0, 1e-21]]),
)
x = [np.array([0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
