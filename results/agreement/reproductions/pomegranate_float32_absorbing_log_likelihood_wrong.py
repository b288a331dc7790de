# pomegranate-float32, log-likelihood: wrong; from step 0: -4.807533741, not -4.807534151
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.0, 0.3, 0.7],
    transitions=[[1.0, 0.0, 0.0], [0.05, 0.6, 0.35], [0.0, 0.25, 0.75]],
    emissions=hl.Categorical(probs=[[0.1359718835498804, 0.2655675281398419, 0.5984605883102776],
        [0.5900250622577612, 0.19010420374169262, 0.2198707340005462], [0.18828865368054865,
        0.15471686812803515, 0.6569944781914161]]),
)
x = [np.array([1, 0, 0, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
