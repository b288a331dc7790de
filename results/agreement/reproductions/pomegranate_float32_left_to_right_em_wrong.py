# pomegranate-float32, em: wrong; the log-likelihood is -7.50402784, not -7.50402851
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.67, 0.33], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.4, 0.23, 0.1, 0.27], [0.24, 0.21, 0.3, 0.25]]),
)
x = [np.array([0, 3, 1, 0, 0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
