# dynamax, log-likelihood: wrong; from step 10: -49.279245433, not -49.279245452
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0, 0.0],
    transitions=[[0.9, 0.1, 0.0], [0.0, 0.8, 0.2], [0.0, 0.0, 1.0]],
    emissions=hl.Gaussian(means=[-0.2, 2.0, 3.0], variances=[0.7, 1.0, 1.0]),
)
x = [np.array([3.6, 2.6, 5.0, 2.5, 3.1, 2.1, 3.6, 1.5, 1.4, -2.0, -0.6, -0.5, 0.6])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
