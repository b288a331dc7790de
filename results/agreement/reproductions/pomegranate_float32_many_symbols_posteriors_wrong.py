# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.824853539, not 0.82485367
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.6, 0.4], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[0.003, 0.005, 0.004, 0.988], [0.001, 0.004, 0.001, 0.994]]),
)
x = [np.array([2, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
