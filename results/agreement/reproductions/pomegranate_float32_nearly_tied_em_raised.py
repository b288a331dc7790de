# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# state 0 of the mixture: covariances[0, 0, 1] is 0.29271501302719116, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.GaussianMixture(weights=[[0.2, 0.6, 0.2]], means=[[[-0.3, -0.3], [0.3, -0.2],
        [-0.2, -0.1]]], covariances=[[[[0.7, 0.03], [0.03, 0.8]], [[1.0, -0.1], [-0.1, 0.7]], [[0.8,
        -0.004], [-0.004, 0.7]]]]),
)
x = [np.array([[-0.6108, -1.4897], [0.912, 0.7321], [-0.7898, 0.0562]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
