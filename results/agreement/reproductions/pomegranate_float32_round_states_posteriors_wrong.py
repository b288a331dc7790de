# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.446195, not 0.446195
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.81, 0.19],
    transitions=[[0.985, 0.015], [0.04, 0.96]],
    emissions=hl.Categorical(probs=[[0.23, 0.77], [0.79, 0.21]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
