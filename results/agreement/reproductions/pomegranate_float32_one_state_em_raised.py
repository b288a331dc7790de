# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# state 0 of the mixture: covariances[1, 0, 1] is -0.04335331916809082, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.GaussianMixture(weights=[[0.2, 0.5, 0.3]], means=[[[-0.1, -0.3], [0.5, 0.3], [0.4,
        0.2]]], covariances=[[[[1.0, -0.02], [-0.02, 0.9]], [[0.7, 0.02], [0.02, 1.0]], [[0.8,
        -0.3], [-0.3, 1.0]]]]),
)
x = [np.array([[0.9, -0.3], [0.6, 0.4], [0.7, 1.1]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
