# hmmlearn-scaling, em: raised; HMMError: the update by hmmlearn-scaling is no valid model:
# covariances[1, 1, 2] is -1.1464965329822264e-09, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.9998, 0.0002],
    transitions=[[0.9999999999985, 1.5e-12], [0.9999999999983, 1.667e-12]],
    emissions=hl.MultivariateGaussian(means=[[-0.3, 0.2, -0.1], [-0.1, 0.3, 0.5]],
        covariances=[[[0.9, -0.2, -0.2], [-0.2, 1.0, 0.2], [-0.2, 0.2, 1.0]], [[0.9, -0.2, 0.3],
        [-0.2, 1.0, -0.6], [0.3, -0.6, 1.0]]]),
)
x = [np.array([[1.7, 0.1, 1.1], [-2.9, -0.5, 1.0], [0.5, 0.9, 0.1], [-1.6, -0.1, 0.4]])]

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
