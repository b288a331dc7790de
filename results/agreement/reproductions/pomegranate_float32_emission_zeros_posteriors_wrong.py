# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.8000000119, not 0.8
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.8, 0.2],
    transitions=[[0.8, 0.2], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[0.3, 0.7], [0.3, 0.7]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
