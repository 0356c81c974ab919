"""The primitives by their shapes, which say where to put quadrature nodes and how errors spread."""

from derive.terms.functions import FUNCTIONS
from derive.terms.shapes import Shape


def shaped(shape: Shape) -> tuple[str, ...]:
    return tuple(name for name, function in FUNCTIONS.items() if shape in function.shape)
