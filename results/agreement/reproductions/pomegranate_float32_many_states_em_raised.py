# pomegranate-float32, em: raised; ValueError: Variances must be positive.
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('gaussian') if case.name == 'gaussian/many-states']
model, x = case.model, case.data

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
