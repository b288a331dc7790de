# pomegranate, em: raised; HMMError: the update by pomegranate is no valid model: state 130 of the
# mixture: covariances[0, 0, 1] is 3.2252755577388825e-08, but must be symmetric
import numpy as np

import hmmlab as hl

from hmmlab.referee.catalogue import catalogue

(case,) = [case for case in catalogue('multivariate-gaussian-mixture') if case.name == 'multivariate-gaussian-mixture/many-states']
model, x = case.model, case.data

backend = 'pomegranate'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
