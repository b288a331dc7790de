# pomegranate-float32, log-likelihood: wrong; from step 0: -9.80372715, not -9.8037259
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.4, 0.35, 0.25],
    transitions=[[0.0, 0.9, 0.1], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]],
    emissions=hl.Categorical(probs=[[0.21762993352253726, 0.3294082486592862, 0.20708273022208726,
        0.2458790875960892], [0.14149342451207422, 0.3574458689343741, 0.24220810101024823,
        0.25885260554330347], [0.14087841462067774, 0.2821315304013496, 0.4238832273155264,
        0.1531068276624462]]),
)
x = [np.array([1, 2, 3, 2, 3, 2, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
