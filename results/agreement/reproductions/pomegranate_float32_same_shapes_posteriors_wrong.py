# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.191493332, not 0.191493248
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.326022508434446, 0.31599324883481184, 0.35798424273074203],
    transitions=[[0.6479432053452935, 0.09516417973233847, 0.2568926149223679], [0.2673772888777513,
        0.37137627750757185, 0.36124643361467684], [0.14935288273472674, 0.22778629671522124,
        0.6228608205500519]],
    emissions=hl.Categorical(probs=[[0.461205274370662, 0.2219910418407244, 0.3168036837886137],
        [0.13900068976865748, 0.5084600336615954, 0.35253927656974715], [0.09012502723813022,
        0.16271760918462924, 0.7471573635772406]]),
)
x = [np.array([1, 1, 1, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
