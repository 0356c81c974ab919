"""Numbers from a `derive.Model`: solved, proved, simulated and typeset."""

import lazy_loader

# The names in __init__.pyi are loaded on first use, so that `derive --help` imports nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
