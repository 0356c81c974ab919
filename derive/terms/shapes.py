"""The shape of a function's graph. It places quadrature nodes and guides estimates, and proves nothing."""

from enum import Flag, auto


class Shape(Flag):
    MONOTONE = auto()
    CENTRED = auto()  # it changes most near x = 0
    SETTLING = auto()  # and far from there it is a line, but for an exponentially small part
    TURNING = auto()  # its slope is 0 at some point where it is not
    WAVY = auto()  # it keeps changing over distances of 1


RISING, HILL, WAVE = Shape.MONOTONE | Shape.CENTRED, Shape.CENTRED | Shape.TURNING, Shape.WAVY | Shape.TURNING
RAMP = RISING | Shape.SETTLING
