# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# probs[1, 0] is nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 1e-100],
    transitions=[[1.0, 1e-300], [1e-30, 1.0]],
    emissions=hl.Categorical(probs=[[5e-06, 0.999995], [0.99998, 2e-05]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
