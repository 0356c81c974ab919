"""A check that a formula is a probability, such as the link P(y = 1 | u) that a user types for a model's labels.

The formula is cut at its kinks in the variable. On each piece, the variable is replaced by a general point of its
interval, and each bounded function, such as sigmoid or tanh, by a general point of its range. The rules for signs must
then show that neither the piece nor 1 minus the piece is negative. So a true probability may be refused.
"""

from sympy import Dummy, Expr, Function, Symbol

from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, somewhere_between
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.special import from_table
from derive.formulas.stable import stabilize
from derive.terms.functions import FUNCTIONS

_UNUSED = Dummy(real=True)  # the variable of a formula that has none


def as_probability(formula: Expr, variable: Symbol = _UNUSED) -> Expr:
    """The formula in a numerically stable form, if it is shown to stay in [0, 1]; otherwise `InputError`."""
    stable = stabilize(formula)
    for lower, upper, piece in split_into_pieces(stable, variable).branches():
        values = {}
        for call in piece.atoms(Function):
            tabled = FUNCTIONS.get(type(call).__name__)
            if tabled is not None and tabled.bounds is not None:
                least, greatest = map(from_table, tabled.bounds)
                values[call] = somewhere_between(least, greatest)
        values[variable] = somewhere_between(lower, upper)
        if not all(is_nonnegative(side.xreplace(values)) for side in (piece, 1 - piece)):
            fault = "cannot be shown to stay" if piece.free_symbols else "is not"
            raise InputError(f"{to_text(piece)} {fault} in [0, 1]; it is a probability")
    return stable
