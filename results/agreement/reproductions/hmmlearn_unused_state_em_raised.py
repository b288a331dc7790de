# hmmlearn, em: raised; HMMError: the update by hmmlearn is no valid model: row 1 of probs sums to
# 0, but must sum to 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[1.0, 0.0], [0.3, 0.7]],
    emissions=hl.Categorical(probs=[[0.2, 0.8], [0.1, 0.9]]),
)
x = [np.array([0])]

backend = 'hmmlearn'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
