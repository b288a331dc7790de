# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 1, 2] is -0.4806143045425415, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.7, 0.3], [0.0, 1.0]],
    emissions=hl.MultivariateGaussian(means=[[0.2, 0.2, -0.2], [0.5, 0.4, 1.0]], covariances=[[[1.0,
        -0.06, 0.7], [-0.06, 0.8, -0.08], [0.7, -0.08, 1.0]], [[0.7, -0.2, 0.02], [-0.2, 0.9,
        -0.004], [0.02, -0.004, 1.0]]]),
)
x = [np.array([[1.2, 0.3, 1.6], [-1.4, 0.8, -0.4], [2.8, -1.1, 1.8], [2.6, 1.4, 0.5], [1.5, 0.8,
        1.4]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
