"""The models, and what a model of your own is built from.

Each model has a file that reads beside its paper: the equations, the declaration in NumPyro, the
conditional, the prior, and last the settings. Start with ``lda.py``.
"""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
