# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[1, 0, 1] is 0.0971304178237915, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.7, 0.3], [0.3, 0.7]],
    emissions=hl.MultivariateGaussian(means=[[-0.3, -0.5, -0.3], [1.0, 1.0, 1.0]],
        covariances=[[[1.0, -0.5, -0.09], [-0.5, 1.0, 0.3], [-0.09, 0.3, 0.9]], [[0.8, -0.03, 0.2],
        [-0.03, 0.7, 0.06], [0.2, 0.06, 0.9]]]),
)
x = [np.array([[0.9, 2.6, 1.9], [-1.1, -0.5, -0.2], [1.6, 0.9, 1.4], [-1.0, 0.9, -0.5]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
