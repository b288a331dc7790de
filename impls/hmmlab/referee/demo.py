"""Real data that needs no download: the share prices that matplotlib ships."""

import numpy as np

from hmmlab.arrays import Array, Floats
from hmmlab.model.emissions.gaussian import Gaussian
from hmmlab.model.hmm import HMM

NAME = "Google's daily returns, 2004-2008 (matplotlib's sample data)"
COLUMN = "daily log return (%)"
START = HMM([0.5, 0.5], [[0.7, 0.3], [0.4, 0.6]], Gaussian([0.5, -0.5], [1, 4]), states=["calm", "turbulent"])
ABOUT_START = "start (0.5, 0.5), stay (0.7, 0.6), Gaussian means (0.5, -0.5), variances (1, 4)"


def daily_returns() -> tuple[Floats, Array]:
    """Log returns in per cent, and their dates."""
    from matplotlib.cbook import get_sample_data

    with np.load(str(get_sample_data("goog.npz", asfileobj=False))) as archive:
        prices = archive["price_data"]
    return 100 * np.diff(np.log(prices["adj_close"])), prices["date"][1:]
