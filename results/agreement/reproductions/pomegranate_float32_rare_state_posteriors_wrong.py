# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.50793636, not 0.50793651
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.7, 0.3], [0.4, 0.6]],
    emissions=hl.Categorical(probs=[[0.3, 0.1, 0.6], [0.4, 0.2, 0.4]]),
)
x = [np.array([0, 0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
