# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.68576926, not 0.685769423
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.7, 0.3], [0.4, 0.6]],
    emissions=hl.Categorical(probs=[[0.549679313502702, 0.099423810815365, 0.22610364411832995,
        0.124793231563603], [0.07370064245997798, 0.16580768249381747, 0.5402233284115754,
        0.22026834663462921]]),
)
x = [np.array([2, 2, 3, 2, 0, 2, 2, 2, 2, 2])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
