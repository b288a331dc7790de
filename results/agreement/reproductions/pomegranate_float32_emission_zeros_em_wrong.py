# pomegranate-float32, em: wrong; the log-likelihood is -5.88313007, not -5.88313056
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.8491656271959087, 0.15083437280409134],
    transitions=[[0.7776969036835523, 0.22230309631644762], [0.349362941799912, 0.650637058200088]],
    emissions=hl.Categorical(probs=[[0.7, 0.3, 0.0], [0.2, 0.3, 0.5]]),
)
x = [np.array([1, 0, 0, 0, 0, 0, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
