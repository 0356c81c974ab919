"""The rough shape of the graph of a function f(x), as flags.

The table in `derive.terms.functions` gives a shape to each function that a formula may use, such as exp or sin.
Quadrature reads it to put its nodes where an integrand changes, and the compiler reads it to estimate rounding. There a
shape is only a hint, and no certificate rests on it. But `MONOTONE` must be true: the search for an optimum bounds such
a function on an interval by its values at the two ends.
"""

from enum import Flag, auto


class Shape(Flag):
    """Features of a graph, which combine with `|`."""

    MONOTONE = auto()  # f only rises, or only falls
    CENTRED = auto()  # f changes most near x = 0
    SETTLING = auto()  # far from x = 0, f is a line but for an exponentially small part
    TURNING = auto()  # the slope is 0 at some point where f is not 0
    WAVY = auto()  # f keeps changing over distances of about 1, however large x is


RISING = Shape.MONOTONE | Shape.CENTRED  # as exp and atan
HILL = Shape.CENTRED | Shape.TURNING  # as cosh and the normal density
WAVE = Shape.WAVY | Shape.TURNING  # as sin
RAMP = RISING | Shape.SETTLING  # as the normal distribution function, and softplus
