# One state without data turns its parameters into NaN in `DenseHMM.fit`, and then every score.
#
# Cause: `from_summaries` divides by the state's count of 0, for its edges and in its distribution. Any values would
# do there, such as the previous ones.
#
# When: a state that nothing reaches, or that starts far from all the data, as with too many states.
#
# Seen in pomegranate 1.1.2. Exits with status 1 while the defect lasts.
import math

from pomegranate.distributions import Categorical
from pomegranate.hmm import DenseHMM

# State 1 emits only symbol 2, which the data lack.
X = [[[0], [1], [0], [1]]]
states = [Categorical([[0.6, 0.4, 0.0]]), Categorical([[0.0, 0.0, 1.0]])]
model = DenseHMM(states, edges=[[0.5, 0.4], [0.4, 0.5]], starts=[0.5, 0.5], ends=[0.1, 0.1], max_iter=1).fit(X)

# State 0 stays three times and ends once, and emits each of its two symbols half the time.
expected = math.log(0.75**3 * 0.25 * 0.5**4)
got = model.log_probability(X).item()
print("expected: a log-likelihood of", expected)
print("got:", got)
raise SystemExit(0 if math.isclose(got, expected, rel_tol=1e-5) else 1)
