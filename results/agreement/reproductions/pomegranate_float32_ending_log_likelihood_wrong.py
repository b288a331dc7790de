# pomegranate-float32, log-likelihood: wrong; from step 0: -10.77645016, not -10.77645131
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[0.9631750544699001]],
    emissions=hl.Categorical(probs=[[0.3652772455721966, 0.27981039230224375, 0.23406779140259804,
        0.12084457072296166]]),
    end=[0.03682494553009983],
)
x = [np.array([0, 1, 2, 1, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
