# dynamax, em: raised; HMMError: the update by dynamax is no valid model: row 0 of transitions sums
# to 0.9375, but must sum to 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.0, 0.4],
    transitions=[[0.7, 0.0, 0.3], [0.2, 0.5, 0.3], [0.4, 0.0, 0.6]],
    emissions=hl.Categorical(probs=[[0.2, 0.8], [0.1, 0.9], [0.5, 0.5]]),
)
x = [np.array([0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
