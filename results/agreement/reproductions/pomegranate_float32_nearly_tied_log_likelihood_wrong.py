# pomegranate-float32, log-likelihood: wrong; from step 0: -3.019415855, not -3.019415584
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.499999995, 0.500000005],
    transitions=[[0.499999995, 0.500000005], [0.5000000025, 0.49999999749999996]],
    emissions=hl.Categorical(probs=[[0.45450840328013764, 0.23637450858149014, 0.3091170881383722],
        [0.45450840328013764, 0.23637450858149014, 0.3091170881383722]]),
)
x = [np.array([0, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
