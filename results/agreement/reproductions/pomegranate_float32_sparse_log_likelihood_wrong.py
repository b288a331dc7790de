# pomegranate-float32, log-likelihood: wrong; from step 0: -3.409430981, not -3.409431187
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.7, 0.3],
    transitions=[[0.8, 0.2], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.2, 0.5, 0.3], [0.3, 0.3, 0.4]]),
)
x = [np.array([2, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
