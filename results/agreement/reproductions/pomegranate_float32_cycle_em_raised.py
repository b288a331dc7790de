# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# covariances[1, 1, 2] is -0.19157616794109344, but must be symmetric
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.3, 0.2],
    transitions=[[0.0, 0.9, 0.1], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]],
    emissions=hl.MultivariateGaussian(means=[[0.4, 0.3, -0.4], [0.1, 0.6, 0.4], [1.0, 0.8, 0.8]],
        covariances=[[[0.9, -0.3, -0.1], [-0.3, 1.0, 0.1], [-0.1, 0.1, 0.9]], [[0.9, 0.3, -0.3],
        [0.3, 0.9, -0.5], [-0.3, -0.5, 1.0]], [[0.9, -0.05, 0.04], [-0.05, 0.8, 0.3], [0.04, 0.3,
        1.0]]]),
)
x = [np.array([[1.706727738371121, 1.5620565883495108, 1.6169281350829747], [0.7568750908297828,
        0.9891973087577147, 0.39747952161459055], [1.621609799068651, -0.5092159821714338,
        1.2295312159310285], [0.4166531601213306, 0.7751990535198789, -0.4325806308149247]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
