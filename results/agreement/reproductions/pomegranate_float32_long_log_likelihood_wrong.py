# pomegranate-float32, log-likelihood: wrong; from step 0: -243.382751, not -243.382535
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.3, 0.1, 0.3, 0.3]]),
)
x = [np.array([1, 2, 0, 0, 3, 1, 3, 1, 0, 2, 3, 0, 2, 0, 2, 0, 2, 1, 2, 3, 1, 2, 1, 1, 0, 2, 3, 3,
        2, 0, 3, 2, 1, 0, 1, 1, 3, 2, 0, 2, 3, 1, 0, 0, 1, 1, 1, 3, 2, 0, 3, 3, 3, 1, 3, 2, 1, 1, 0,
        3, 2, 2, 0, 0, 3, 0, 0, 1, 0, 2, 0, 0, 3, 3, 1, 0, 1, 2, 3, 2, 1, 2, 1, 1, 3, 0, 0, 3, 2, 0,
        1, 3, 3, 2, 0, 1, 1, 2, 3, 1, 2, 1, 1, 1, 0, 2, 0, 0, 2, 1, 3, 0, 0, 3, 1, 3, 2, 1, 0, 3, 0,
        1, 1, 0, 1, 0, 0, 3, 3, 2, 2, 0, 3, 2, 1, 1, 3, 3, 3, 2, 0, 3, 3, 0, 2, 2, 1, 1, 1, 0, 1, 1,
        2, 3, 1, 3, 3, 0, 3, 0, 2, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
