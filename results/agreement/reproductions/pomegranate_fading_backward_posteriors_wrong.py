# pomegranate, posteriors: wrong; from step 0: state 0 has 0, not 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[1.0, 0.0], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 2e-22, 2e-22], [9e-23, 1.0, 2e-22]]),
)
x = [np.repeat([0, 1], [16, 15])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
