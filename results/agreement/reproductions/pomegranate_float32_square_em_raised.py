# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 0, 2] is -0.4488869905471802, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.1, 0.5, 0.3, 0.1],
    transitions=[[0.4, 0.2, 0.2, 0.2], [0.3, 0.55, 0.1, 0.05], [0.2, 0.1, 0.5, 0.2], [0.03, 0.3,
        0.3, 0.37]],
    emissions=hl.MultivariateGaussian(means=[[-0.4, -0.3, 0.2], [1.0, 1.0, 1.0], [2.0, 2.0, 2.0],
        [2.0, 3.0, 3.0]], covariances=[[[1.0, -0.1, 0.3], [-0.1, 0.7, -0.08], [0.3, -0.08, 0.8]],
        [[1.0, 0.3, -0.3], [0.3, 1.0, -0.3], [-0.3, -0.3, 0.8]], [[1.0, -0.1, -0.2], [-0.1, 1.0,
        0.004], [-0.2, 0.004, 0.8]], [[0.9, -0.1, -0.1], [-0.1, 0.9, -0.2], [-0.1, -0.2, 0.9]]]),
)
x = [np.array([[1.0, 1.1, 1.6], [-0.4, -1.1, 1.7], [1.2, 2.9, 1.9], [0.3, 0.4, -1.0]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
