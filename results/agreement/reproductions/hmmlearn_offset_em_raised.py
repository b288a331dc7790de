# hmmlearn, em: raised; HMMError: the update by hmmlearn is no valid model: variances[0, 0] is
# -128.0, but must be above 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[1000000000.0], variances=[1.0]),
)
x = [np.array([1000000001.0, 1000000000.9])]

backend = 'hmmlearn'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
