# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.207080022, not 0.207079834
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[0.7, 0.3], [0.3, 0.7]],
    emissions=hl.Gaussian(means=[[-0.02, -0.5, -0.2], [0.4, 0.7, 0.6]], variances=[[2.0, 0.6, 2.0],
        [1.0, 0.9, 0.9]]),
)
x = [np.array([[0.2, np.nan, 0.8], [0.34, -0.59, np.nan], [1.42, 1.13, np.nan], [np.nan, np.nan,
        1.35], [-0.35, -1.98, 2.07], [-0.63, -0.61, np.nan], [-0.9, -2.11, 1.04], [0.18, np.nan,
        np.nan], [0.26, 0.32, 1.45], [1.78, np.nan, -0.72]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
