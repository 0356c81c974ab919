"""Whether a formula is a probability."""

from sympy import Dummy, Expr, Function, Symbol

from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, somewhere_between
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.special import from_table
from derive.formulas.stable import stabilize
from derive.terms.functions import FUNCTIONS

_UNUSED = Dummy(real=True)


def as_probability(formula: Expr, variable: Symbol = _UNUSED) -> Expr:
    """The formula in a stable form, if it is shown to stay in [0, 1] for all values of its symbols."""
    stable = stabilize(formula)
    for lower, upper, piece in split_into_pieces(stable, variable).branches():
        rows = ((call, FUNCTIONS.get(type(call).__name__)) for call in piece.atoms(Function))
        values = {call: somewhere_between(*map(from_table, row.bounds)) for call, row in rows if row and row.bounds}
        values[variable] = somewhere_between(lower, upper)
        if not all(is_nonnegative(side.xreplace(values)) for side in (piece, 1 - piece)):
            fault = "cannot be shown to stay" if piece.free_symbols else "is not"
            raise InputError(f"{to_text(piece)} {fault} in [0, 1]; it is a probability")
    return stable
