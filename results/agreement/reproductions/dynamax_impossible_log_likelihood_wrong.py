# dynamax, log-likelihood: wrong; from step 0: nan, not -inf
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.0, 1.0]]),
)
x = [np.array([0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
