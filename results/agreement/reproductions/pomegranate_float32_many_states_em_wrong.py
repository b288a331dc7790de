# pomegranate-float32, em: wrong; the log-likelihood is -2.345177174, not -2.345177032
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Categorical(probs=[[0.32364326870318977, 0.2960983431301633, 0.3802583881666469]]),
)
x = [np.array([0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
