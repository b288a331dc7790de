# pomegranate-float32, posteriors: wrong; from step 1: state 1 has 0.2247116268, not 0.2247115837
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0, 0.0],
    transitions=[[0.6000000000000001, 0.30000000000000004, 0.10000000000000002], [0.0, 0.7, 0.3],
        [0.0, 0.0, 1.0]],
    emissions=hl.Categorical(probs=[[0.39766916998311164, 0.27345032523735174, 0.3288805047795367],
        [0.2399009899719641, 0.2487142403167983, 0.5113847697112375], [0.15192051099652312,
        0.3871306783252675, 0.46094881067820936]]),
)
x = [np.array([0, 0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
