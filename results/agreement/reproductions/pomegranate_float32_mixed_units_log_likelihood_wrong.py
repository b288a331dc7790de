# pomegranate-float32, log-likelihood: wrong; from step 0: -17.25701141, not -17.25701491
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[[4.898447850553256e-06, -0.026048691317075545,
        -4172.942791550422]], variances=[[8.833192194226981e-09, 0.5716787261279591,
        145740881.5180713]]),
)
x = [np.array([[-0.0, -0.7, 3003.1], [0.0, -1.5, 17988.2], [0.0, 2.0, 18042.9]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
