# hmmlearn-scaling, posteriors: raised; ValueError: forward pass failed with underflow; consider
# using implementation='log' instead
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('diagonal-gaussian') if case.name == 'diagonal-gaussian/many-features']
model, x = case.model, case.data

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
