# dynamax, em: wrong; the log-likelihood is -34.4281, not -36.6834
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0, 1e-100],
    transitions=[[1.0, 1e-300], [1e-30, 1.0]],
    emissions=hl.Categorical(probs=[[0.9999883442134351, 4.89260273927567e-06,
        2.129923605529361e-06, 4.633260220226374e-06], [6.1024805528757145e-06, 0.9999847016857921,
        4.620976528757785e-06, 4.5748571261282236e-06]]),
)
x = [np.array([1, 1, 1])]

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
