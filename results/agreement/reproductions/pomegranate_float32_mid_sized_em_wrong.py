# pomegranate-float32, em: wrong; the log-likelihood is -80.438797, not -80.4387746
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.95, 0.05], [0.1, 0.9]],
    emissions=hl.Categorical(probs=[[0.04, 0.02, 0.1, 0.05, 0.25, 0.06, 0.1, 0.2, 0.05, 0.03, 0.1],
        [0.27, 0.1, 0.07, 0.04, 0.08, 0.1, 0.1, 0.01, 0.08, 0.05, 0.1]]),
)
x = [np.array([6, 9, 6, 9, 7, 2, 4, 4, 10, 5, 8, 3, 5, 2, 4, 3, 10, 2, 9, 1, 7, 10, 4, 3, 2, 0, 4,
        0, 5, 9, 0, 2, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
