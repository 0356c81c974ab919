"""Looking up the elementary functions by the shape of their graphs, such as monotone or wavy.

The engine compiles formulas that are built from functions such as exp, sin and Φ, and the table `FUNCTIONS` declares
each one's `Shape`. Numerical integration reads it to place its nodes, since an oscillating function needs more of them.
The estimate of rounding errors reads it too, since at a turning point the first derivative says nothing about an error.
So neither keeps a list of function names of its own, which a new function could be missing from.
"""

from derive.terms.functions import FUNCTIONS
from derive.terms.shapes import Shape


def shaped(shape: Shape) -> tuple[str, ...]:
    """The names of the functions that have a shape."""
    return tuple(name for name, function in FUNCTIONS.items() if shape in function.shape)
