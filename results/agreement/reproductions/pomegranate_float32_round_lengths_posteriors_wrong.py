# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.583355427, not 0.583355112
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.47691442342049056, 0.5230855765795094],
    transitions=[[0.5524482432736654, 0.4475517567263347], [0.47757968975582293,
        0.5224203102441771]],
    emissions=hl.Categorical(probs=[[0.4064574161139086, 0.19372935953461626, 0.16071804339501325,
        0.23909518095646193], [0.16135218034576598, 0.5941673375644823, 0.08389392189817073,
        0.16058656019158116]]),
)
x = [np.array([3, 3, 3, 1, 0, 1, 3, 2, 1, 3, 1, 1, 1, 1, 2, 1, 0, 1, 1, 0, 0, 1, 1, 0, 3, 3, 2, 1,
        0, 3, 1, 0, 2, 1, 1, 3, 1, 3, 3, 1, 1, 0, 2, 3, 1, 1, 2, 1, 0, 3, 2, 0, 1, 3, 1, 1, 0, 3, 1,
        0, 2, 1, 0, 0, 1, 0, 2, 0, 0, 0, 1, 3, 0, 1, 3, 0, 1, 0, 1, 0, 2, 0, 1, 2, 2, 0, 3, 0, 3, 1,
        0, 3, 1, 0, 1, 2, 1, 1, 0])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
