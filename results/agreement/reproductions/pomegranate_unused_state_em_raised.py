# pomegranate, em: raised; HMMError: the update by pomegranate is no valid model: probs[1, 0] is
# nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[1.0, 0.0], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[0.2, 0.8], [0.1, 0.9]]),
)
x = [np.array([0, 0])]

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
