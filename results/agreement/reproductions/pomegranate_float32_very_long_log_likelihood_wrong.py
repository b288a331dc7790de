# pomegranate-float32, log-likelihood: wrong; -13760.48, not -13761.05
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('categorical') if case.name == 'categorical/very-long']
model, x = case.model, case.data

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='log-likelihood', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
