# pomegranate-float32, em: wrong; the log-likelihood is -5.44395208, not -5.44395143
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.31, 0.29],
    transitions=[[0.36, 0.17, 0.47], [0.18, 0.41, 0.41], [0.12, 0.35, 0.53]],
    emissions=hl.Categorical(probs=[[0.56, 0.11, 0.33], [0.16, 0.16, 0.68], [0.11, 0.67, 0.22]]),
)
x = [np.array([1, 0, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
