"""One expression, three kinds of arithmetic: NumPy, mpmath and Arb."""
