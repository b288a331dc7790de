# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.4851118, not 0.4850742
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.8, 0.2], [0.2, 0.8]],
    emissions=hl.Gaussian(means=[0.2, 2.0], variances=[1.0, 2.0]),
)
x = [np.array([0.0, 120.0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
