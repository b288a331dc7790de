# pomegranate-float32, log-likelihood: raised; ValueError: Parameter probs must have a minimum value
# above 1.1920928955078125e-07
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Bernoulli(probs=[[1.0, 0.0, 0.3]]),
)
x = [np.array([[0, 0, 1]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
