# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.428571463, not 0.428571429
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[0.5, 0.5], [0.1, 0.9]],
    emissions=hl.Categorical(probs=[[0.2, 0.8], [0.1, 0.9]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
