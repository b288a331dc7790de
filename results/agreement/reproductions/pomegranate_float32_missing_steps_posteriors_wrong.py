# pomegranate-float32, posteriors: wrong; from step 0: state 1 has 0.33658251, not 0.33658246
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.5124869902395804, 0.48751300976041956],
    transitions=[[0.493160307369318, 0.5068396926306821], [0.3937645236785049, 0.606235476321495]],
    emissions=hl.Categorical(probs=[[0.1608785699102436, 0.5017176590411352, 0.15571722178775887,
        0.1816865492608623], [0.10848941587298663, 0.11059558399212856, 0.6706704456781992,
        0.11024455445668564]]),
)
x = [np.array([3, 1, 2, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
