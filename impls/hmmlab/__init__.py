"""Hidden Markov models: a fast exact engine, and a referee for other implementations."""

import lazy_loader

# The public names stand in `__init__.pyi`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
