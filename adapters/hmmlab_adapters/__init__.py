"""Other HMM libraries behind hmmlab's backend interface. A library is imported only when it is used."""

from hmmlab_adapters.dynamax_models import from_dynamax, to_dynamax
from hmmlab_adapters.hmmlearn_models import from_hmmlearn, to_hmmlearn
from hmmlab_adapters.pomegranate_models import from_pomegranate, to_pomegranate

__all__ = ["from_dynamax", "from_hmmlearn", "from_pomegranate", "to_dynamax", "to_hmmlearn", "to_pomegranate"]
