# pomegranate-float32, log-likelihood: wrong; from step 0: -3.052303076, not -3.052302625
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.8, 0.2],
    transitions=[[0.8, 0.2], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[0.7, 0.3, 0.0], [0.2, 0.3, 0.5]]),
)
x = [np.array([1, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
