# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# means[0, 0] is nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[2e-21], variances=[2e-40]),
)
x = [np.array([4.821933360442257e-21, 7.500698611010516e-21])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
