# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.4235293865, not 0.4235294118
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.3, 0.7],
    transitions=[[0.7, 0.3], [0.2, 0.8]],
    emissions=hl.Categorical(probs=[[0.6, 0.2, 0.2], [0.2, 0.2, 0.6]]),
)
x = [np.array([1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
