# pomegranate-float32, log-likelihood: wrong; sequence 1, from step 2: -5.278514862, not
# -5.278514739
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0, 0.0],
    transitions=[[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 0.8]],
    emissions=hl.Categorical(probs=[[0.51, 0.09, 0.2, 0.2], [0.2, 0.4, 0.2, 0.2], [0.2, 0.1, 0.5,
        0.2]]),
    end=[0.0, 0.0, 0.2],
)
x = [np.array([0]), np.array([0, 1, 2])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
