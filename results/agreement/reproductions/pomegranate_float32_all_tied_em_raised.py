# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[0, 1, 2] is 0.2153281420469284, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[0.5, 0.5], [0.5, 0.5]],
    emissions=hl.MultivariateGaussian(means=[[-0.3, -0.3, -0.2], [-0.3, -0.3, -0.2]],
        covariances=[[[0.8, -0.09, 0.02], [-0.09, 1.0, -0.05], [0.02, -0.05, 0.6]], [[0.8, -0.09,
        0.02], [-0.09, 1.0, -0.05], [0.02, -0.05, 0.6]]]),
)
x = [np.array([[-2.0836, 0.6647, -0.9695], [-0.6051, -1.2177, -0.554], [-0.7248, 1.2239, 0.4781],
        [1.4031, -0.3737, -0.3757]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
