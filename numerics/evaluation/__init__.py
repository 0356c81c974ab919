"""Formulas as functions in NumPy, mpmath or Arb, with their integrals: the compiler and the quadrature put together.

`programs` joins the two. `lambdify` is the public entrance, `numbers` is a short cut for float64, and `spans` adds a
back end for wide intervals.
"""
