"""Exact mathematics: derivations that end in a `Model` for `numerics` to evaluate."""

import lazy_loader

# The names in __init__.pyi are loaded on first use, so that the checker needs no SymPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
