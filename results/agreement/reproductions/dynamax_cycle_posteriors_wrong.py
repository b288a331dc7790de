# dynamax, posteriors: wrong; from step 0: state 0 has 0.999987628, not 0.9999876246
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5, 0.3, 0.2],
    transitions=[[0.0, 0.9, 0.1], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]],
    emissions=hl.Poisson(rates=[[3.0, 3.0], [5.0, 5.0], [10.0, 7.0]]),
)
x = [np.array([[1, 2], [2, 6], [12, 3], [1, 2], [4, 4]])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
