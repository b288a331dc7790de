# pomegranate-float32, em: wrong; the log-likelihood is -4.174058914, not -4.174059265
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[[1.0]], variances=[[0.7]]),
)
x = [np.array([[0.6], [-0.9]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
