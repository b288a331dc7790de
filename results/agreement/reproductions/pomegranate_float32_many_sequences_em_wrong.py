# pomegranate-float32, em: wrong; the log-likelihood is -57.7020562, not -57.7020534
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6268758355949461, 0.37312416440505397],
    transitions=[[0.5513677071231129, 0.44863229287688694], [0.24824213225304403,
        0.751757867746956]],
    emissions=hl.Categorical(probs=[[0.3615487809112626, 0.11738203129058004, 0.28675664856007155,
        0.23431253923808576], [0.2085631026509796, 0.49841544842555124, 0.10843145329349263,
        0.1845899956299765]]),
)
x = [np.array([3, 1]), np.array([3, 1, 3]), np.array([3, 0, 1]), np.array([0, 1]), np.array([3, 1]),
        np.array([3, 0]), np.array([1, 1]), np.array([3, 1, 3]), np.array([3, 0]), np.array([2, 2]),
        np.array([2, 0]), np.array([3, 3, 0]), np.array([3, 3, 2]), np.array([2, 1]), np.array([2,
        2, 3]), np.array([3, 2]), np.array([3, 0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
