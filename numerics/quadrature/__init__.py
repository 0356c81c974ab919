"""Integrals against a Gaussian weight, as compiled formulas need them.

There are three integrators. `in_float64` takes many points of the parameters at once, and estimates its errors. On
Arb's balls (intervals) and at any precision, `proved` encloses the true value, and `estimated` checks its error
without a proof. `features` reads from an integrand's formula where the nodes must go.
"""
