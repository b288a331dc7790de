# pomegranate-float32, em: wrong; the log-likelihood is -31371.846, not -31371.852
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('diagonal-gaussian') if case.name == 'diagonal-gaussian/many-features']
model, x = case.model, case.data

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
