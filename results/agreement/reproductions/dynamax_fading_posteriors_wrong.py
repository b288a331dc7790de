# dynamax, posteriors: wrong; from step 0: state 0 has nan, not 1
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 0.0],
    transitions=[[0.9, 0.1], [0.0, 1.0]],
    emissions=hl.Categorical(probs=[[1.0, 1.985610778074845e-22, 4.545352512860586e-22,
        3.9406418027045665e-22], [4.043139379912954e-22, 1.0, 3.4831731076214757e-22,
        2.3208691654166474e-22]]),
)
x = [np.repeat([1, 0], [2, 23])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
