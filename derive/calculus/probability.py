"""A check that a formula is a probability, such as the link P(y = 1 | u) that a user writes for a model's labels.

The formula is cut at its kinks in the variable. On each piece, the variable and every bounded function are replaced by
formulas in new symbols that cover their ranges. For example, tanh(u) lies in (-1, 1) and becomes (v - 1)/(1 + v) with v
> 0. The link (1 + tanh(u))/2 is then v/(1 + v), and 1 minus the link is 1/(1 + v). SymPy's rules for signs must show
that neither is negative. The test is only sufficient, so a true probability may be refused.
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
