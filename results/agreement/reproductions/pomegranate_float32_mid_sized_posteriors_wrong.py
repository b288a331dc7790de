# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.573523521, not 0.573523567
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[0.7, 0.3], [0.2, 0.8]],
    emissions=hl.Categorical(probs=[[0.1, 0.05, 0.25, 0.06, 0.2, 0.05, 0.03, 0.1, 0.16], [0.1, 0.1,
        0.1, 0.05, 0.24, 0.05, 0.1, 0.05, 0.21]]),
)
x = [np.array([7, 3, 5, 1, 3, 0, 1, 6, 4, 7, 2, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
