"""The high-dimensional limit of a linear classifier for K classes, in float64.

`derive.classes` derives the equations, whose unknowns are matrices, and this package solves them. `outputs` is the
entrance. It calls `least_squares` or `softmax`, by the loss, and those take the error rates from `errors`.
"""
