"""The truncated moments T(k, a) = E max(0, G + a)^k of a standard normal G, for large |a|.

For large positive a, T(k, a) is the polynomial E (G + a)^k plus an exponentially small tail. For large negative a it is
only such a tail. In symbols, T(k, a) = Side(a)·E (G + a)^k + Tail(k, a), where Side is the step function. T(0, a) is
the normal distribution function Φ(a).

`separate_tails` uses this so that float64 keeps its digits in a difference of moments. `split_far_moments` uses it to
take the limits of the equations of the support vector machine as its weights shrink to 0. The arguments a there are
divided by the norm of the weights, and so grow without bound.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import sign_of
from derive.formulas.parts import parts_of
from derive.formulas.special import Phi, Side, T, Tail, as_truncated_moment, normal_moment
from derive.formulas.trees import sealed

# With this many operations or more, a formula is not multiplied out, since that could take long.
_LARGE_GAP = 80
_LARGE_POLYNOMIAL = 400


class _WeightedMoment(NamedTuple):
    """The term weight·T(order, a) of a sum. Its argument a is its key in `by_argument`."""

    order: int
    weight: Expr


def separate_tails(expression: Expr) -> Expr:
    """An equal expression in which the polynomial parts of the moments have already cancelled.

    For large a, T(2, a) - T(2, a - c) is about 2ac, while each moment is about a². So the subtraction magnifies
    rounding errors by about a/c. Where both arguments are positive, the result here is

        2ac - c² + Tail(2, a) - Tail(2, a - c),

    in which nothing large is subtracted. Factors of `Side` choose the polynomial for each case of the signs.
    """
    if not expression.has(T, Phi):
        return expression
    by_argument: dict[Expr, list[_WeightedMoment]] = defaultdict(list)
    others = []
    for term in sp.Add.make_args(expression):
        factors = sp.Mul.make_args(term)
        special = [factor for factor in factors if factor.has(T, Phi)]
        moment = as_truncated_moment(special[0]) if len(special) == 1 else None
        if moment is not None:
            order, argument = moment
            weight = sp.Mul(*(factor for factor in factors if factor is not special[0]))
            by_argument[argument].append(_WeightedMoment(order, weight))
        elif special:  # the moments lie deeper in this term
            others.append(term.func(*map(separate_tails, term.args)))
        else:
            others.append(term)
    separated = [_separate_chain(chain, by_argument) for chain in _ordered_chains(list(by_argument))]
    return sp.Add(*others, *separated)


def _ordered_chains(arguments: list[Expr]) -> list[list[Expr]]:
    """The arguments in "chains": groups within which their order is known, each from the largest down."""
    chains: list[list[Expr]] = []
    for argument in arguments:
        for chain in chains:
            gaps = [sealed(_gap(member, argument)) for member in chain]
            if all(gap.is_positive or gap.is_negative for gap in gaps):
                larger = [gap for gap in gaps if gap.is_positive]
                chain.insert(len(larger), argument)
                break
        else:
            chains.append([argument])
    return chains


@lru_cache(maxsize=4096)
def _gap(a: Expr, b: Expr) -> Expr:
    """a - b, multiplied out unless it is large."""
    if sp.count_ops(a) + sp.count_ops(b) < _LARGE_GAP:
        return sp.expand(a - b)
    return a - b


def _separate_chain(chain: list[Expr], by_argument: dict[Expr, list[_WeightedMoment]]) -> Expr:
    """The sum of the moments at a chain of arguments, as their tails plus one polynomial for each case.

    The arguments fall along the chain, so the positive ones come first. In the case that a given argument is the last
    positive one, the polynomials up to it are summed. They are written in the first argument, so that they can cancel.
    """
    top = sp.Dummy("top", real=True)  # stands for the first argument
    polynomial = sp.S.Zero
    total = sp.S.Zero
    for argument, following in zip(chain, [*chain[1:], None], strict=True):
        for order, weight in by_argument[argument]:
            polynomial += weight * normal_moment(order, top + _gap(argument, chain[0]))
            total += weight * Tail(order, argument)
        is_last_positive: Expr = Side(argument)
        if following is not None:
            is_last_positive *= 1 - Side(following)
        total += is_last_positive * _multiplied_out(polynomial).xreplace({top: chain[0]})
    return total


def _multiplied_out(polynomial: Expr) -> Expr:
    return sp.expand(polynomial) if sp.count_ops(polynomial) < _LARGE_POLYNOMIAL else polynomial


def split_far_moments(expression: Expr, small: Symbol) -> Expr:
    """Replace each moment whose argument has a term in 1/small, and so runs to ±∞ as the symbol `small` falls to 0.

    Its tail is dropped. That leaves 0 at -∞, and the polynomial E (G + a)^k at +∞.
    """

    def settle(moment: Expr) -> Expr:
        order, argument = as_truncated_moment(moment) or (0, moment)
        argument = sp.expand(argument)
        side = sign_of(argument.coeff(small, -1))
        if side == 0:
            return T(order, argument)
        if side < 0:
            return sp.S.Zero
        return normal_moment(order, argument)

    return expression.xreplace(
        {moment: settle(moment) for moment in sorted(parts_of(expression, T, Phi), key=sp.default_sort_key)}
    )


def expand_around_moments(expression: Expr) -> Expr:
    """The expression multiplied out, with the arguments of its moments left as they are."""
    masks = {moment: sp.Dummy() for moment in sorted(parts_of(expression, T, Phi), key=sp.default_sort_key)}
    return sp.expand(expression.xreplace(masks)).xreplace({mask: moment for moment, mask in masks.items()})
