# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.2262, not 0.194812
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.7738, 0.2262],
    transitions=[[0.6778, 0.3222], [0.4015, 0.5985]],
    emissions=hl.Poisson(rates=[1000000.0, 1002000.0]),
)
x = [np.array([1000905])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
