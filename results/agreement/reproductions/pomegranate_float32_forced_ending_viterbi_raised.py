# pomegranate-float32, viterbi: raised; ValueError: Parameter probs must have a minimum value above
# 1.1920928955078125e-07
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[0.9]],
    emissions=hl.Bernoulli(probs=[[6.638994827636843e-08, 0.9999999641133357,
        5.1532469027622587e-08]]),
    end=[0.1],
)
x = [np.array([[1, 0, 1]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
