# pomegranate-float32, viterbi: raised; _LinAlgError: linalg.cholesky: The factorization could not
# be completed because the input is not positive-definite (the leading minor of order 2 is not
# positive-definite).
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.MultivariateGaussian(means=[[6e+19, 1e+20, 5e+19]], covariances=[[[9e+39, 2e+39,
        3e+39], [2e+39, 1e+40, 5e+38], [3e+39, 5e+38, 1e+40]]]),
)
x = [np.array([[-2.2757007122014024e+19, -1.1745505290764852e+20, -4.095651385076814e+18]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
