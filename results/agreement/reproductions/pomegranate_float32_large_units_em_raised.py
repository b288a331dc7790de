# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# means[0, 0] is nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[-4e+19], variances=[2e+40]),
)
x = [np.array([-2.793591430167091e+20, 9.857091062412422e+19])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
