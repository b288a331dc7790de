# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.3000000119, not 0.3
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.3, 0.7],
    transitions=[[0.94, 0.06], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[1.0], [1.0]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
