"""Upper bounds on the parts of an integral that no quadrature node reaches, as programs that can be compiled.

The bounds are read from the integrand's formula, so a far hump that every node misses still shows in the error. They
serve the results that have no certificate, and are evaluated in floating point; `numerics.quadrature.tails` has the
proved ones. A bound through a mean over Poisson counts is too large by a power of the rate. In that case the tail is
estimated as the integrand's size at the last node, times the factor by which the bound grows beyond that node.

`programs` has what integrators call. `curves` has the algebra of the bounds, and `envelopes` keeps them for each part
of a formula. The rules for each operation are in `value_rules`, `log_rules` and, for inner integrals, `nested`.
"""
