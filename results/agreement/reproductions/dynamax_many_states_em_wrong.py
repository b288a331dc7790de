# dynamax, em: wrong; variances[3] is 1.76391e-07, not 1.65093e-07
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('gaussian') if case.name == 'gaussian/many-states']
model, x = case.model, case.data

backend = 'dynamax'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
