"""Shorter forms of derived formulas, so that a model's equations read as they would in a paper.

SymPy's general simplifier is slow on sums of Gaussian moments and integrals, and rewrites their arguments. These
functions only factor and collect. `around_calls` and `tidy` replace each function call by a symbol meanwhile, so what
is inside it stays as it is. Every result equals the formula that was given.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

# Beyond these sizes a rewriting is not tried, since it could take long.
_FEW_TERMS = 10
_FEW_OPERATIONS = 60


def _calls(formula: Expr) -> set[Expr]:
    """The function calls in a formula. A power such as 5^θ is one too: it is an exponential of its exponent."""
    exponentials = {power for power in formula.atoms(sp.Pow) if not power.exp.is_Rational}
    return exponentials | set(formula.atoms(sp.Function, sp.Max, sp.Min))


def around_calls(rewrite: Callable[[Expr], Expr], formula: Expr) -> Expr:
    """The formula after a rewriting, during which every function call and root is replaced by a symbol."""
    roots = {power for power in formula.atoms(sp.Pow) if not power.exp.is_Integer and not power.base.is_Atom}
    held = sorted(roots | _calls(formula), key=sp.default_sort_key)
    masks = {part: sp.Dummy() for part in held}
    return rewrite(formula.xreplace(masks)).xreplace({mask: part for part, mask in masks.items()})


def tidy(formula: Expr) -> Expr:
    """A small formula with no function calls, factored; any other formula with its common factors taken out."""
    if not _calls(formula) and sp.count_ops(formula) < _FEW_OPERATIONS:
        return min(sp.factor(formula), formula, key=_length_as_product)
    return around_calls(lambda masked: sp.factor_terms(masked, sign=False), formula)


def _length_as_product(form: Expr) -> Expr:
    """The number of operations in a product. Any other form counts as longer than every product."""
    return sp.count_ops(form) if form.is_Mul else sp.oo


def compact(rational: Expr) -> Expr:
    """A rational function, factored, with each factor that is a sum collected in the symbol that makes it shortest."""

    def gathered(factor: Expr) -> Expr:
        if not factor.is_Add or len(factor.args) > _FEW_TERMS:
            return factor
        forms = [sp.collect(factor, symbol, sp.factor) for symbol in sorted(factor.free_symbols, key=str)]
        return min([factor, *forms], key=sp.count_ops)

    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(rational)))
    return sp.Mul(*(gathered(base) ** exponent for base, exponent in powers))
