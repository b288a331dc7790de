# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.55852854, not 0.55852842
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.42, 0.39, 0.19],
    transitions=[[0.64, 0.12, 0.24], [0.14, 0.67, 0.19], [0.11, 0.33, 0.56]],
    emissions=hl.Categorical(probs=[[0.63, 0.22, 0.15], [0.74, 0.15, 0.11], [0.2, 0.64, 0.16]]),
)
x = [np.array([0, 0, 0, 0, 2])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
