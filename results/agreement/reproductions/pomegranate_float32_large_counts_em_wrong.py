# pomegranate-float32, em: wrong; the log-likelihood is -15, not -16.2807
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Poisson(rates=[1000000.0]),
)
x = [np.array([999340, 1000905])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
