# pomegranate-float32, em: wrong; the log-likelihood is -1.832581282, not -1.832581464
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.2, 0.8],
    transitions=[[0.4, 0.6], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.4, 0.6], [0.4, 0.6]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
