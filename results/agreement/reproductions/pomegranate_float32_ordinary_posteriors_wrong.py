# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.807942092, not 0.80794188
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.89, 0.11],
    transitions=[[0.87, 0.13], [0.29, 0.71]],
    emissions=hl.Categorical(probs=[[0.4, 0.2, 0.1, 0.3], [0.2, 0.3, 0.2, 0.3]]),
)
x = [np.array([2, 0, 1, 2, 3, 2, 2])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
