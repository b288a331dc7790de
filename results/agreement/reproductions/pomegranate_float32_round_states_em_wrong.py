# pomegranate-float32, em: wrong; the log-likelihood is -2.939351797, not -2.93935194
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.23, 0.77]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
