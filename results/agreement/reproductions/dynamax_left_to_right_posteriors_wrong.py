# dynamax, posteriors: wrong; from step 1: state 0 has 0.008254842, not 0.008254859
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0, 0.0],
    transitions=[[0.6, 0.3, 0.1], [0.0, 0.7, 0.3], [0.0, 0.0, 1.0]],
    emissions=hl.Gaussian(means=[-0.2, 0.6, 2.0], variances=[0.7, 2.0, 1.0]),
)
x = [np.array([3.6, 2.6, 5.0, 0.0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
