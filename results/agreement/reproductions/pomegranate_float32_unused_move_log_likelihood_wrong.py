# pomegranate-float32, log-likelihood: wrong; from step 0: -1.905665636, not -1.905665715
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5893114663624233, 0.2979458535128701, 0.11274268012470666],
    transitions=[[0.6561887545368469, 0.2523684173133115, 0.09144282814984157], [0.2866508092701304,
        0.6189888736292743, 0.09436031710059517], [0.162729908177043, 0.26477043346347184,
        0.572499658359485]],
    emissions=hl.Categorical(probs=[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]),
)
x = [np.array([0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
