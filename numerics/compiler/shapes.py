"""Looking up the elementary functions by the shape of their graphs, such as monotone or wavy.

The table of functions declares each one's `Shape`. Quadrature reads it to place its nodes, and the analysis of rounding
reads it to see how errors spread, so neither keeps a list of function names of its own.
"""

from derive.terms.functions import FUNCTIONS
from derive.terms.shapes import Shape


def shaped(shape: Shape) -> tuple[str, ...]:
    """The names of the functions that have a shape."""
    return tuple(name for name, function in FUNCTIONS.items() if shape in function.shape)
