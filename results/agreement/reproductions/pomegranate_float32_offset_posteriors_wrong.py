# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.461872, not 0.223379
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.561537221748618, 0.43846277825138197],
    transitions=[[0.5487474253781474, 0.45125257462185264], [0.1412357971633705,
        0.8587642028366294]],
    emissions=hl.Gaussian(means=[999999999.8521649, 1000000001.9652493],
        variances=[1.440646521208498, 1.1923235979185347]),
)
x = [np.array([1000000000.3])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
