# pomegranate-float32, log-likelihood: wrong; from step 0: -1.567336798, not -1.567336736
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.2086, 0.7914]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
