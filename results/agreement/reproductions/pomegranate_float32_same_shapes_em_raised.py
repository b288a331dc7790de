# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[1, 1, 2] is -0.048911094665527344, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.1, 0.9],
    transitions=[[0.6, 0.4], [0.4, 0.6]],
    emissions=hl.MultivariateGaussian(means=[[-0.4, -0.005, 0.2], [2.0, 2.0, 2.0]],
        covariances=[[[0.9, -0.05, -0.3], [-0.05, 0.8, 0.01], [-0.3, 0.01, 1.0]], [[1.0, 0.4, -0.2],
        [0.4, 1.0, -0.3], [-0.2, -0.3, 0.9]]]),
)
x = [np.array([[-1.0143, 1.0599, 1.7809], [2.8184, 3.8094, 1.6849], [-0.1277, 0.3108, 0.0956],
        [-1.4745, 1.4048, 0.4214]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
