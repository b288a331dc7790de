# pomegranate-float32, log-likelihood: wrong; from step 0: -4.40522337, not -4.40522385
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.5, 0.5], [0.5, 0.5]],
    emissions=hl.Categorical(probs=[[0.3832043834688882, 0.21704220123900136, 0.3997534152921104],
        [0.3832043834688882, 0.21704220123900136, 0.3997534152921104]]),
)
x = [np.array([0, 0, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
