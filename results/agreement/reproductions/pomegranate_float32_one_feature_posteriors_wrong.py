# pomegranate-float32, posteriors: wrong; from step 0: state 0 has 0.26233089, not 0.262330784
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.3969770231536554, 0.6030229768463445],
    transitions=[[0.5693149298818981, 0.43068507011810186], [0.47873672550703816,
        0.5212632744929617]],
    emissions=hl.Gaussian(means=[[0.22416332849227916], [1.179811892972269]],
        variances=[[1.503969724912201], [0.7107390731164336]]),
)
x = [np.array([[1.0412805002680985], [0.776014609230971], [0.4254034280270371]])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='posteriors', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
