# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.75000006, not 0.75
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.6, 0.4], [0.2, 0.8]],
    emissions=hl.Categorical(probs=[[0.4, 0.6], [0.2, 0.8]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
