# dynamax, em: raised; HMMError: the update by dynamax is no valid model: variances[0, 0] is nan,
# but must be finite
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.5, 0.5], [0.1, 0.9]],
    emissions=hl.Gaussian(means=[1000000000.0, 1000000000.0], variances=[1.0, 1.0]),
)
x = [np.array([1000000000.3, 1000000002.4])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
