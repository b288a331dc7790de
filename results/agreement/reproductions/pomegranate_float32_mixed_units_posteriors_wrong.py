# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.09775855, not 0.09775846
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.582034691466921, 0.417965308533079],
    transitions=[[0.5807462728112749, 0.41925372718872517], [0.131639306343029, 0.868360693656971]],
    emissions=hl.Gaussian(means=[[4.898447850553256e-06, -0.026048691317075545, -4172.942791550422],
        [0.00011914196501710217, 1.274236158785088, 8349.519077201396]],
        variances=[[8.833192194226981e-09, 0.5716787261279591, 145740881.5180713],
        [6.910576716122937e-09, 1.3095246094779154, 128058984.5284642]]),
)
x = [np.array([[0.0, 2.3, 6810.4], [0.0, 0.9, -12090.3]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
