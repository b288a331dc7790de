# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.9278351068, not 0.9278350515
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.7, 0.3], [0.5, 0.5]],
    emissions=hl.Categorical(probs=[[0.07, 0.93], [0.9, 0.1]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
