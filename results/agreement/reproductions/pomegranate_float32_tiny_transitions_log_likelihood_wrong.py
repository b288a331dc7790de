# pomegranate-float32, log-likelihood: wrong; from step 0: -231.915, not -230.084
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 1e-100],
    transitions=[[1.0, 1e-300], [1e-30, 1.0]],
    emissions=hl.Categorical(probs=[[5e-06, 0.999995], [0.99998, 2e-05]]),
)
x = [np.repeat([0], [19])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
