# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# probs[0, 0] is nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.99, 0.01], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.9, 0.1], [0.1, 0.9]]),
)
x = [np.repeat([1, 0], [52, 48])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
