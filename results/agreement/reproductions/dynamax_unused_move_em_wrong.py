# dynamax, em: wrong; probs[0, 1] is 1.11022e-15, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.3, 0.1],
    transitions=[[0.61, 0.3, 0.09], [0.3, 0.61, 0.09], [0.2, 0.3, 0.5]],
    emissions=hl.Categorical(probs=[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]),
)
x = [np.array([1, 2, 0, 1])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
