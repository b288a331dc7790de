# pomegranate-float32, posteriors: wrong; from step 0: state 2 has 0.131195962, not 0.131196076
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.22005003486610658, 0.3504384030341295, 0.42951156209976377],
    transitions=[[0.5231101040910564, 0.23373593871040751, 0.22315395719853615],
        [0.10686277873111022, 0.5208715074573796, 0.07226571381151006], [0.29819137181953564,
        0.09602673214314977, 0.5057818960373145]],
    emissions=hl.Categorical(probs=[[0.3652772455721966, 0.27981039230224375, 0.3549123621255597],
        [0.26118319318866934, 0.2976830769794282, 0.4411337298319023], [0.12738867706214965,
        0.15837525362353064, 0.7142360693143196]]),
    end=[0.02, 0.3, 0.1],
)
x = [np.array([0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
