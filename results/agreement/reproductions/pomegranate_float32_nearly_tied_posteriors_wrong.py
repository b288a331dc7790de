# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.5, not 0.499999995
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.499999995, 0.500000005],
    transitions=[[0.499999995, 0.500000005], [0.5000000025, 0.49999999749999996]],
    emissions=hl.Categorical(probs=[[0.19153475914586554, 0.8084652408541344], [0.19153475914586554,
        0.8084652408541344]]),
)
x = [np.array([0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
