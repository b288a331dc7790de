# dynamax, em: wrong; start[0] is 1.11022e-15, not 0
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.0, 0.3, 0.7],
    transitions=[[1.0, 0.0, 0.0], [0.05, 0.6, 0.35], [0.0, 0.25, 0.75]],
    emissions=hl.Categorical(probs=[[0.3786122566298674, 0.1359718835498804, 0.21984833168041018,
        0.2655675281398419], [0.09378834669901391, 0.5900250622577612, 0.12608238730153226,
        0.19010420374169262], [0.21483885449368573, 0.18828865368054865, 0.4421556236977304,
        0.15471686812803515]]),
)
x = [np.array([1, 3, 2, 0, 1, 1, 1, 0, 3, 2, 0, 2, 2, 0, 2])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
