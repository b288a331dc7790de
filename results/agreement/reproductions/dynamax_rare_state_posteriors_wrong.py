# dynamax, posteriors: wrong; from step 0: state 0 has 0.55862068931, not 0.55862068955
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.0, 0.4],
    transitions=[[0.699999998, 2e-09, 0.3], [0.4, 0.3, 0.3], [0.4, 1e-09, 0.599999999]],
    emissions=hl.Categorical(probs=[[0.3, 0.3, 0.4], [0.3, 0.3, 0.4], [0.2, 0.4, 0.4]]),
)
x = [np.array([1, 0])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
