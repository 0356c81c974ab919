"""An estimator's phases: where it has no solution, and where its fit is exactly zero or exactly the true weights.

`rules` puts the phases together. `existence` and `witnesses` find where there is no solution. `findings` finds recovery
and collapse, from the `candidates` and the `tangent` estimator at each.
"""
