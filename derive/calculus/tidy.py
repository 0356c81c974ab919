"""Shorter forms of sums of moments and integrals. What is inside a function stays as it is."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

_FEW_TERMS = 10


def _calls(formula: Expr) -> set[Expr]:
    """The function calls in a formula. A power such as 5^θ is one too: it is an exponential of its exponent."""
    exponentials = {power for power in formula.atoms(sp.Pow) if not power.exp.is_Rational}
    return exponentials | set(formula.atoms(sp.Function, sp.Max, sp.Min))


def around_calls(rewrite: Callable[[Expr], Expr], formula: Expr) -> Expr:
    """Rewrite with every function call and root held as a symbol."""
    roots = {power for power in formula.atoms(sp.Pow) if not power.exp.is_Integer and not power.base.is_Atom}
    held = sorted(roots | _calls(formula), key=sp.default_sort_key)
    masks = {part: sp.Dummy() for part in held}
    return rewrite(formula.xreplace(masks)).xreplace({mask: part for part, mask in masks.items()})


def tidy(formula: Expr) -> Expr:
    """Factor a plain formula; take common factors out of any other."""
    if not _calls(formula) and sp.count_ops(formula) < 60:
        return min(sp.factor(formula), formula, key=lambda form: sp.count_ops(form) if form.is_Mul else sp.oo)
    return around_calls(lambda masked: sp.factor_terms(masked, sign=False), formula)


def compact(rational: Expr) -> Expr:
    """Factored, with each factor that is a sum gathered round whichever symbol makes it shortest."""

    def gathered(total: Expr) -> Expr:
        forms = (sp.collect(total, symbol, sp.factor) for symbol in sorted(total.free_symbols, key=str))
        return min((total, *forms), key=sp.count_ops) if total.is_Add and len(total.args) <= _FEW_TERMS else total

    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(rational)))
    return sp.Mul(*(gathered(base) ** exponent for base, exponent in powers))
