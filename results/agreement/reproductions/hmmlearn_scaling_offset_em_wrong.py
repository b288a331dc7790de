# hmmlearn-scaling, em: wrong; variances[0, 0] is 47.1876, not 0.111985
import numpy as np

import hmmlab as hl

model = hl.HMM(
    start=[0.42207326290912506, 0.5779267370908749],
    transitions=[[0.4000615130472064, 0.5999384869527935], [0.19155853515489296,
        0.8084414648451068]],
    emissions=hl.Gaussian(means=[[1000000000.3323219, 1000000000.2165192, 999999999.963642],
        [1000000000.7381386, 1000000000.9605577, 1000000000.9837762]],
        variances=[[1.055761373632504, 1.055761373632504, 1.055761373632504], [1.5994401060114418,
        1.5994401060114418, 1.5994401060114418]], spherical=True),
)
x = [np.array([[1000000000.9574851, 1000000001.4640414, 1000000003.2826136], [1000000001.2616125,
        1000000000.7123517, 1000000002.1820062]])]

backend = 'hmmlearn-scaling'
result = hl.compare(model, x, backends=backend, quantities='em', updates=1, timeout=120)
print(result)
raise SystemExit(0 if result.agree else 1)
