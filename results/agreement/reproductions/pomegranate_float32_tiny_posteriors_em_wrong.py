# pomegranate-float32, em: wrong; the log-likelihood is -4.053603649, not -4.053603933
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.51499082292713, 0.48500917707286995],
    transitions=[[0.6605515554233012, 0.33944844457669865], [0.5445810013823185,
        0.45541899861768154]],
    emissions=hl.Categorical(probs=[[0.06666666666666667, 0.06666666666666667, 0.8666666666666666],
        [0.9000000000000089, 9.000000000000093e-07, 0.09999909999999099]]),
)
x = [np.array([0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
