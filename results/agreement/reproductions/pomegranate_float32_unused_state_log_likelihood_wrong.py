# pomegranate-float32, log-likelihood: wrong; from step 0: -18.214386, not -18.2143831
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.7, 0.3], [0.4, 0.6]],
    emissions=hl.Categorical(probs=[[0.549679313502702, 0.099423810815365, 0.22610364411832995,
        0.124793231563603], [0.07370064245997798, 0.16580768249381747, 0.5402233284115754,
        0.22026834663462921]]),
)
x = [np.array([0, 0, 3, 2, 0, 0, 0, 3, 2, 0, 1, 0, 2, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
