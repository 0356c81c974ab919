"""A mean whose kinks have slopes of unknown sign, given case by case.

A mean is worked out piece by piece between the kinks of its formula. In E max(0, (c - 1)·G + 1), for a standard normal
G, the sign of c - 1 says on which side of the kink the formula is 0. So c - 1 is replaced by a positive symbol, by its
negative and by 0, and the three means are joined in a Piecewise.
"""

from collections.abc import Callable, Iterator, Sequence

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import SWITCHES, tested_by
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.ratios import factor

_MOST_SPLITS = 2
"""How often the cases may be split in turn. Each split triples the work."""


def mean_by_cases(
    mean: Callable[[Expr], Expr], formula: Expr, normals: Sequence[Symbol], splits: int = _MOST_SPLITS
) -> Expr:
    """The `mean` of a formula, by cases if it is refused as a whole."""
    try:
        return mean(formula)
    except InputError:
        unsigned = next(_unsigned_factors(formula, normals), None)
        if unsigned is None or not splits:
            raise
    size = sp.Dummy("size", positive=True)
    cases = []
    for side, test in ((1, unsigned > 0), (-1, unsigned < 0), (0, True)):
        if test is not sp.false:
            found = mean_by_cases(mean, formula.xreplace({unsigned: side * size}), normals, splits - 1)
            cases.append((found.xreplace({size: side * unsigned}), test))
    return sp.Piecewise(*cases)


def _unsigned_factors(formula: Expr, normals: Sequence[Symbol]) -> Iterator[Expr]:
    """The parts of a formula that are factors of a kink's slope in a normal, and whose signs are not known."""
    written = set(sp.preorder_traversal(formula))
    for switch in sp.ordered(formula.atoms(*SWITCHES)):
        for normal in normals:
            slope = tested_by(switch).diff(normal)
            if slope.has(*normals):
                continue
            for part in (*sp.Mul.make_args(slope), *sp.Mul.make_args(factor(slope))):
                for signed in (part, -part):
                    if signed in written and signed.free_symbols and known_sign(signed) is None:
                        yield signed
