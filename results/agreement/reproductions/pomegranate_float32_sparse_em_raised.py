# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 0, 2] is -0.006567999720573425, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.6, 0.4], [0.0, 1.0]],
    emissions=hl.MultivariateGaussian(means=[[0.4, -0.2, -0.3], [0.3, 0.2, 0.06]],
        covariances=[[[1.0, 0.2, 0.02], [0.2, 1.0, 0.1], [0.02, 0.1, 0.7]], [[0.8, -0.3, -0.1],
        [-0.3, 1.0, 0.2], [-0.1, 0.2, 0.9]]]),
)
x = [np.array([[-0.4, 0.1, -0.3], [-1.2, -1.1, 0.1], [-1.4, 1.0, -0.8], [-1.6, 1.5, -0.9]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
