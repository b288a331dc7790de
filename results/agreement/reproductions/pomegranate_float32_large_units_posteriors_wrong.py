# pomegranate-float32, posteriors: wrong; from step 0: state 0 has nan, not 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[-4e+19], variances=[2e+40]),
)
x = [np.array([-2.7935914301670913e+20])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
