# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[1, 0, 1] is -0.07206117361783981, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.7, 0.3],
    transitions=[[0.5, 0.5], [0.2, 0.8]],
    emissions=hl.MultivariateGaussian(means=[[0.1, 0.1, 0.5], [1.0, 0.5, 1.0]], covariances=[[[1.0,
        -0.2, 0.02], [-0.2, 0.8, 0.2], [0.02, 0.2, 1.0]], [[0.6, -0.07, -0.01], [-0.07, 1.0, -0.07],
        [-0.01, -0.07, 0.7]]]),
)
x = [np.array([[1.5, -0.6, 1.9], [1.1, 0.6, 0.9], [0.8, 0.3, 1.5], [1.1, -0.8, 2.0]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
