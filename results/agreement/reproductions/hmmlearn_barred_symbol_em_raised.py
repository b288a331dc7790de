# hmmlearn, em: raised; HMMError: the update by hmmlearn is no valid model: row 1 of probs sums to
# 0, but must sum to 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[1.0, 0.0], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 1e-200], [0.0, 1.0]]),
)
x = [np.array([0])]

backend = 'hmmlearn'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
