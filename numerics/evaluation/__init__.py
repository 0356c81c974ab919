"""Formulas as functions in NumPy, mpmath or Arb, with their integrals."""
