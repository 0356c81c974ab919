"""The truncated moments T(k, a) = E max(0, G + a)^k for large |a|: a polynomial or 0, plus a small tail."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import sign_of
from derive.formulas.special import Phi, Side, T, Tail, as_truncated_moment, normal_moment
from derive.formulas.trees import sealed


def separate_tails(expression: Expr) -> Expr:
    """An equal expression in which the polynomial parts of the moments have already cancelled.

    T2(a) - T2(a - c) is about 2ac for large a, and fixed precision loses a/c in the subtraction. Here it
    becomes that polynomial, switched on where it applies, plus tails that are small.
    """
    if not expression.has(T, Phi):
        return expression
    weights: dict[Expr, list[tuple[int, Expr]]] = defaultdict(list)
    others = []
    for term in sp.Add.make_args(expression):
        factors = sp.Mul.make_args(term)
        special = [factor for factor in factors if factor.has(T, Phi)]
        moment = as_truncated_moment(special[0]) if len(special) == 1 else None
        if moment is None:
            others.append(term.func(*map(separate_tails, term.args)) if special else term)
        else:
            weights[moment[1]].append((moment[0], sp.Mul(*(f for f in factors if f is not special[0]))))
    return sp.Add(*others, *(_separate_chain(chain, weights) for chain in _ordered_chains(list(weights))))


def _ordered_chains(arguments: list[Expr]) -> list[list[Expr]]:
    """The arguments in groups whose order is known, each from the largest down."""
    chains: list[list[Expr]] = []
    for argument in arguments:
        for chain in chains:
            gaps = [sealed(_gap(member, argument)) for member in chain]
            if all(gap.is_positive or gap.is_negative for gap in gaps):
                chain.insert(sum(bool(gap.is_positive) for gap in gaps), argument)
                break
        else:
            chains.append([argument])
    return chains


@lru_cache(maxsize=4096)
def _gap(a: Expr, b: Expr) -> Expr:
    """Multiplied out, unless that could take long."""
    return sp.expand(a - b) if sp.count_ops(a) + sp.count_ops(b) < 80 else a - b


def _separate_chain(chain: list[Expr], weights: dict[Expr, list[tuple[int, Expr]]]) -> Expr:
    top = sp.Dummy("top", real=True)
    polynomial = total = sp.S.Zero
    for argument, following in zip(chain, [*chain[1:], None], strict=True):
        for order, weight in weights[argument]:
            polynomial += weight * normal_moment(order, top + _gap(argument, chain[0]))
            total += weight * Tail(order, argument)
        applies = Side(argument) * (1 if following is None else 1 - Side(following))
        total += applies * _multiplied_out(polynomial).xreplace({top: chain[0]})
    return total


def _multiplied_out(polynomial: Expr) -> Expr:
    return sp.expand(polynomial) if sp.count_ops(polynomial) < 400 else polynomial


def split_far_moments(expression: Expr, small: Symbol, tail: Callable[[int, Expr], Expr]) -> Expr:
    """Each moment whose argument grows like 1/small, as its polynomial, if any, plus what is left.

    `tail(k, a)` stands for T(k, -a) with a large and positive.
    """

    def settle(moment: Expr) -> Expr:
        order, argument = as_truncated_moment(moment) or (0, moment)
        argument = sp.expand(argument)
        if not (growth := sign_of(argument.coeff(small, -1))):
            return T(order, argument)
        left = tail(order, growth * argument)
        return normal_moment(order, argument) + (-1) ** (order + 1) * left if growth > 0 else left

    return expression.xreplace({moment: settle(moment) for moment in sorted(expression.atoms(T, Phi), key=str)})


def expand_around_moments(expression: Expr) -> Expr:
    """Multiply out, leaving the arguments of the moments as they are."""
    masks = {moment: sp.Dummy() for moment in sorted(expression.atoms(T, Phi), key=sp.default_sort_key)}
    return sp.expand(expression.xreplace(masks)).xreplace({mask: m for m, mask in masks.items()})
