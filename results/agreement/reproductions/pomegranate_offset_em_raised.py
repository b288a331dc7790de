# pomegranate, em: raised; ValueError: Variances must be positive.
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.56, 0.44],
    transitions=[[0.55, 0.45], [0.14, 0.86]],
    emissions=hl.Gaussian(means=[1000000000.0, 1000000000.0], variances=[1.4, 1.2]),
)
x = [np.array([1000000001.0, 1000000000.8])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
