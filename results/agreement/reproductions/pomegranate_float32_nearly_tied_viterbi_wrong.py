# pomegranate-float32, viterbi: wrong; from step 0: the path scores -8.043546681, not -8.043546621
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.33333333, 0.33333333666666665, 0.3333333333333333],
    transitions=[[0.33333333, 0.33333333666666665, 0.3333333333333333], [0.3333333333333333,
        0.33333333, 0.33333333666666665], [0.33333333666666665, 0.3333333333333333, 0.33333333]],
    emissions=hl.Categorical(probs=[[0.23637450858149014, 0.19153475914586554, 0.5720907322726443],
        [0.23637450858149014, 0.19153475914586554, 0.5720907322726443], [0.23637450858149014,
        0.19153475914586554, 0.5720907322726443]]),
)
x = [np.array([1, 0, 1])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='viterbi', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
