"""The compiler from a formula to a Python function, for NumPy arrays, mpmath's numbers or Arb's intervals.

Its stages are `lowering` (a formula to a `graph` of elementary operations), `derivatives` and `rounding` (further nodes
for derivatives and for error estimates), `scheduling` (the order of evaluation) and `emission` (the Python source).
Each `*_backend` is a table of the elementary operations in one kind of number.
"""
