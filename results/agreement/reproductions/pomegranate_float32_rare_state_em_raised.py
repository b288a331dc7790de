# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[1, 0, 1] is -0.1947723627090454, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.7, 0.3], [0.4, 0.6]],
    emissions=hl.MultivariateGaussian(means=[[0.009, 0.2, 0.2], [0.4, 0.6, 1.0]],
        covariances=[[[0.7, -0.006, 0.2], [-0.006, 0.8, -0.06], [0.2, -0.06, 1.0]], [[0.7, -0.1,
        0.07], [-0.1, 0.8, -0.1], [0.07, -0.1, 0.7]]]),
)
x = [np.array([[-0.0, 0.4, 2.0], [0.1, -0.5, -0.0], [-0.9, 1.5, 0.5], [0.2, 0.9, 0.5]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
