# pomegranate-float32, em: wrong; the log-likelihood is -17.95330048, not -17.95329725
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[1.0],
    transitions=[[1.0]],
    emissions=hl.Gaussian(means=[[0.00011914196501710217, 1.274236158785088, 8349.519077201396]],
        variances=[[6.910576716122937e-09, 1.3095246094779154, 128058984.5284642]]),
)
x = [np.array([[-0.00015511020824369938, -0.7086979525638059, 3003.0837560183872],
        [0.00010459105004714723, 2.2834091286475497, -26833.65735782611]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
