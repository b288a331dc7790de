# dynamax, em: wrong; the log-likelihood is -34.2023, not -50.3642
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.6],
    transitions=[[1.0, 0.0], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 2e-22, 2e-22], [9e-23, 1.0, 2e-22]]),
)
x = [np.array([0, 1])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
