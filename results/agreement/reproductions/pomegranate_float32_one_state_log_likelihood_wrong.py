# pomegranate-float32, log-likelihood: wrong; from step 0: -4.012191772, not -4.012192174
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.3652543978215431, 0.13562388191843328,
        0.49912172026002377]]),
)
x = [np.array([1, 0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
