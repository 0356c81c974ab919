"""Kammoun and Alouini's results on support vector machines, as a special case of those in `derive.limits`.

The potential is the scalar function whose stationary point describes the fit in high dimensions. `variables`,
`closed_form`, `outputs` and `polar` rewrite it in their paper's variables, the norm and the direction of the weights.
`separability` takes its limit as that norm tends to infinity, and `collapse` and `collapse_boundary` as it tends to 0.
`thresholds` lets other estimators use the two resulting phase boundaries. `models` has the catalogue's entries.
"""
