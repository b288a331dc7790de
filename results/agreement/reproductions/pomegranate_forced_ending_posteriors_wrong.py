# pomegranate, posteriors: wrong; from step 15: state 0 has nan, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[1.0, 0.0], [0.0, 0.9]],
    emissions=hl.Categorical(probs=[[1.0, 3.5e-22], [2.6e-22, 1.0]]),
    end=[0.0, 0.1],
)
x = [np.repeat([0], [16])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
