# hmmlearn-scaling, em: raised; ValueError: forward pass failed with underflow; consider using
# implementation='log' instead
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[0.2], variances=[1.0]),
)
x = [np.array([0.0, 120.0])]

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
