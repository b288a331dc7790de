# dynamax, em: wrong; the log-likelihood is -34.6441, not -50.0691
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.9, 0.1], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 2e-22, 8e-22], [4e-22, 1.0, 6e-22]]),
)
x = [np.array([1, 0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
