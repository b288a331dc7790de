# pomegranate-float32, viterbi: wrong; from step 0: the path scores -4.0455543981, not -4.0455543881
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.35, 0.65],
    transitions=[[0.8, 0.2], [0.45, 0.55]],
    emissions=hl.Categorical(probs=[[0.05, 0.9500000000000002], [0.026923077192307687,
        0.9730769228076923]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
