# pomegranate-float32, log-likelihood: wrong; from step 0: -4.83519554, not -4.83519527
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.19954175725360795, 0.800458242746392]]),
)
x = [np.array([0, 0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
