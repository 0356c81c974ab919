"""Shorter forms of derived formulas, so that a model's equations read as they would in a paper.

SymPy's general simplifier is slow on sums of Gaussian moments and integrals, and rewrites their arguments. These
functions only factor and collect. What is inside a function call stays as it is.
Every result equals the formula that was given.
"""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.calculus.glances import signs_in_form
from derive.formulas.parts import parts_of
from derive.formulas.quick import length, with_common_factors_out
from derive.formulas.ratios import factor
from derive.terms.balls import ANY

# Beyond these sizes a rewriting is not tried, since it could take long.
_FEW_TERMS = 10
_FEW_OPERATIONS = 70


def _calls(formula: Expr) -> set[Expr]:
    """The function calls in a formula. A power such as 5^θ is one too: it is an exponential of its exponent."""
    exponentials = {power for power in parts_of(formula, sp.Pow) if not power.exp.is_Rational}
    return exponentials | parts_of(formula, sp.Function, sp.Max, sp.Min)


def around_calls(rewrite: Callable[[Expr], Expr], formula: Expr) -> Expr:
    """The formula after a rewriting, during which every function call and root is replaced by a symbol."""
    roots = {power for power in parts_of(formula, sp.Pow) if not power.exp.is_Integer and not power.base.is_Atom}
    held = sorted(roots | _calls(formula), key=sp.default_sort_key)
    masks = {part: sp.Dummy() for part in held}
    return rewrite(formula.xreplace(masks)).xreplace({mask: part for part, mask in masks.items()})


@lru_cache(maxsize=1024)
def tidy(formula: Expr) -> Expr:
    """A small formula with no function calls, factored; any other formula with its common factors taken out.

    A sum such as (a - b)² + c is factored term by term, unless it is shorter as a whole. Multiplied out, its square
    would lose twice as many digits where a is close to b.
    """
    if length(formula) >= _FEW_OPERATIONS or _calls(formula):
        return with_common_factors_out(formula)
    factored = factor(formula)
    if formula.is_Add and _has_a_square_that_cancels(formula):
        by_terms = with_common_factors_out(sp.Add(*map(factor, formula.args)))
        return min(factored, by_terms, key=length)
    is_shorter_already = formula.is_Mul and (not factored.is_Mul or length(formula) < length(factored))
    return formula if is_shorter_already else factored


def _has_a_square_that_cancels(formula: Expr) -> bool:
    """Whether a formula has a whole power of a sum whose terms may differ in sign."""
    sums = (power.base for power in parts_of(formula, sp.Pow) if power.exp.is_Integer and power.exp.p > 1)
    return any(total.is_Add and signs_in_form(total) == ANY for total in sums)


def compact(rational: Expr) -> Expr:
    """A rational function, factored, with each factor that is a sum collected in the symbol that makes it shortest."""

    def gathered(part: Expr) -> Expr:
        if not part.is_Add or len(part.args) > _FEW_TERMS:
            return part
        forms = [sp.collect(part, symbol, factor) for symbol in sorted(part.free_symbols, key=str)]
        return min([part, *forms], key=sp.count_ops)

    powers = (part.as_base_exp() for part in sp.Mul.make_args(factor(rational)))
    return sp.Mul(*(gathered(base) ** exponent for base, exponent in powers))
