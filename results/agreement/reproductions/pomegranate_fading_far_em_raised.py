# pomegranate, em: raised; HMMError: the update by pomegranate is no valid model: probs[0, 0] is
# nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.9, 0.1], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 1e-200], [1e-200, 1.0]]),
)
x = [np.array([0, 1, 1, 1, 0, 0])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
