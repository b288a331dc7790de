# pomegranate-float32, log-likelihood: wrong; from step 0: -6.851752281, not -6.851751637
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.5567, 0.1439, 0.1149, 0.1845]]),
)
x = [np.array([2, 0, 2, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
