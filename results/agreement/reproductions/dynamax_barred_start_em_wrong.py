# dynamax, em: wrong; the log-likelihood is -35.2319, not -460.517
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[1.0, 0.0], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 1e-200], [0.5, 0.5]]),
)
x = [np.array([1])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
