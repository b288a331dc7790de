# pomegranate-float32, viterbi: wrong; from step 1: the path scores -26.3981, not -25.9741
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.7738, 0.2262],
    transitions=[[0.6778, 0.3222], [0.4015, 0.5985]],
    emissions=hl.Poisson(rates=[1000000.0, 1002000.0]),
)
x = [np.array([1000219, 1001653, 1000993])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
