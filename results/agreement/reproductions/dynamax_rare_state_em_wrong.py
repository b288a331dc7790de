# dynamax, em: wrong; transitions[1, 1] is 6.1679e-07, not 0.4
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.999999997, 3e-09], [0.6, 0.4]],
    emissions=hl.Categorical(probs=[[0.3, 0.3, 0.4], [0.3, 0.3, 0.4]]),
)
x = [np.array([1, 0, 1])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
