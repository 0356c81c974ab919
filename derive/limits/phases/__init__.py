"""An estimator's phases: where it has no solution, and where its fit is exactly zero or exactly the true weights.

`rules` puts the phases together. `existence` and `witnesses` find where there is no solution. `findings` finds where
the fit is the true weights (recovery) or zero (collapse). For that, `candidates` describes those two fits, and
`tangent` tests whether any direction from one of them lowers the cost.
"""
