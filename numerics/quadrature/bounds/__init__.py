"""Upper bounds on the parts of an integral that no quadrature node reaches, as programs for any back end.

`curves` has the algebra of the bounds, `envelopes` a rule for each operation, and `programs` what integrators call.
"""
