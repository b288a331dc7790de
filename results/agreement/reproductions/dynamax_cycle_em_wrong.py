# dynamax, em: wrong; probs[1, 1] is 2.77556e-15, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.0, 1.0], [1.0, 0.0]],
    emissions=hl.Categorical(probs=[[0.3, 0.7], [0.3, 0.7]]),
)
x = [np.array([0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
