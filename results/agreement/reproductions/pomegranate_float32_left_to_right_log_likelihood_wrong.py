# pomegranate-float32, log-likelihood: wrong; from step 0: -5.035676, not -5.03567662
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0, 0.0, 0.0],
    transitions=[[0.6, 0.3, 0.1, 0.0], [0.0, 0.7, 0.3, 0.0], [0.0, 0.0, 0.8, 0.2], [0.0, 0.0, 0.0,
        1.0]],
    emissions=hl.Categorical(probs=[[0.39766916998311164, 0.226592257799218, 0.10228824698031866,
        0.27345032523735174], [0.2399009899719641, 0.21313971985350483, 0.2982450498577327,
        0.2487142403167983], [0.15192051099652312, 0.18970876843883697, 0.2712400422393724,
        0.3871306783252675], [0.13585145827828096, 0.2372651270806775, 0.24830565847948108,
        0.3785777561615604]]),
)
x = [np.array([1, 0, 3, 3])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
