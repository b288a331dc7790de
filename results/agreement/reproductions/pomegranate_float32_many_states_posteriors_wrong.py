# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.4378345609, not 0.4378346222
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.46, 0.54],
    transitions=[[0.75, 0.25], [0.23, 0.77]],
    emissions=hl.Categorical(probs=[[0.32, 0.68], [0.35, 0.65]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
