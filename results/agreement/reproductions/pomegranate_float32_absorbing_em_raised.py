# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 0, 1] is 0.07413357496261597, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.0, 0.3, 0.7],
    transitions=[[1.0, 0.0, 0.0], [0.05, 0.65, 0.3], [0.0, 0.2, 0.8]],
    emissions=hl.MultivariateGaussian(means=[[0.2, 0.3, -0.4], [1.0, 0.6, 0.5], [2.0, 2.0, 2.0]],
        covariances=[[[1.0, -0.4, -0.1], [-0.4, 1.0, 0.2], [-0.1, 0.2, 1.0]], [[0.8, -0.02, 0.1],
        [-0.02, 0.8, 0.2], [0.1, 0.2, 0.9]], [[1.0, -0.3, 0.1], [-0.3, 1.0, -0.08], [0.1, -0.08,
        1.0]]]),
)
x = [np.array([[2.8, 1.3, 3.5], [-1.3, 0.4, -0.4]]), np.array([[2.9, -0.1, 0.2], [1.0, -0.1, 0.4],
        [0.7, 0.9, -0.1], [0.4, -0.6, -0.2]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
