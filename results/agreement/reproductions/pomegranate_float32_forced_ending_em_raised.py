# pomegranate-float32, em: raised; HMMError: the update by pomegranate-float32 is no valid model:
# probs[0, 0] is nan, but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.5],
    transitions=[[1.0, 0.0], [0.0, 0.9]],
    emissions=hl.Categorical(probs=[[1.0, 3e-22], [3e-22, 1.0]]),
    end=[0.0, 0.1],
)
x = [np.array([0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
