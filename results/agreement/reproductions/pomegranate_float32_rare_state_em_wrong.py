# pomegranate-float32, em: wrong; the log-likelihood is -5.5004158, not -5.50041658
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.6, 0.4],
    transitions=[[0.7000000014, 0.2999999986], [0.4000000004, 0.5999999996]],
    emissions=hl.Categorical(probs=[[0.2442178116889936, 0.327302529197331, 0.27917593367489507,
        0.14930372543878034], [0.2875479969662762, 0.16233901410080612, 0.35089581915981,
        0.19921716977310774]]),
)
x = [np.array([2, 3, 1, 2])]

backend = 'pomegranate-float32'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
