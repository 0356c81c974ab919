"""Formulas as plain trees, with exact algebra and ball arithmetic. Nothing here uses SymPy."""
