# pomegranate-float32, log-likelihood: raised; _LinAlgError: linalg.cholesky: The factorization
# could not be completed because the input is not positive-definite (the leading minor of order 2 is
# not positive-definite).
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.MultivariateGaussian(means=[[4e-21, 5e-21, -4e-21]], covariances=[[[7e-41, -3e-42,
        -1e-41], [-3e-42, 1e-40, -1e-41], [-1e-41, -1e-41, 1e-40]]]),
)
x = [np.array([[-0.0, -0.0, 0.0]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
