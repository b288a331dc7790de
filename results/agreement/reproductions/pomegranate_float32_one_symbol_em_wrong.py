# pomegranate-float32, em: wrong; the log-likelihood is -5.96046e-08, not -1.11022e-16
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.3, 0.7],
    transitions=[[0.78, 0.22], [0.4, 0.6]],
    emissions=hl.Categorical(probs=[[1.0], [1.0]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
