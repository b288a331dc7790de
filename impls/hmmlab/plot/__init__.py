"""Pictures of models and results. Each function takes and returns matplotlib axes."""

from hmmlab.plot.graph import diagram
from hmmlab.plot.heat import emissions, transitions
from hmmlab.plot.history import convergence, selection
from hmmlab.plot.lattice import trellis
from hmmlab.plot.timeline import states

__all__ = ["convergence", "diagram", "emissions", "selection", "states", "transitions", "trellis"]
