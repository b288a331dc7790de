# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 0, 1] is 6.225799006642774e-05, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.7, 0.3], [0.2, 0.8]],
    emissions=hl.MultivariateGaussian(means=[[6e-06, -0.3, -3000.0], [9e-05, 0.5, 5000.0]],
        covariances=[[[1e-08, -2e-05, 0.1], [-2e-05, 0.7, -2000.0], [0.1, -2000.0, 100000000.0]],
        [[8e-09, 2e-05, 0.06], [2e-05, 1.0, 2000.0], [0.06, 2000.0, 80000000.0]]]),
)
x = [np.array([[0.0, 0.3023, 717.1588], [0.0, 0.26, 5367.5316], [-0.0001, -2.5885, 6539.2437], [0.0,
        0.8555, -18580.1272]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
