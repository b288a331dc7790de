"""Pictures of models and results. Each function takes and returns matplotlib axes."""

from hmmlab.plot.history import convergence
from hmmlab.plot.timeline import states

__all__ = ["convergence", "states"]
