"""A target as a polynomial plus parts, keeping products over separate coordinates as products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp
from sympy import Expr

from derive.barron.measure import Factor, Layout, Part
from derive.barron.moments import bessel_moments
from derive.barron.overlap import may_cancel
from derive.barron.ridges import Variables, no_spectrum
from derive.barron.target import CoordinateProduct, CoordinateSum, OverCoordinates, Target, entry
from derive.barron.transform import Transform, transform
from derive.errors import InputError
from derive.formulas.trees import absolute

_MOST_MERGED = 512
_MOST_PARTS = 500


@dataclass(frozen=True)
class Decomposition:
    """`degree` is the polynomial's, and infinite if some term has no finite norm at all.

    If `overlapping`, the parts may cancel somewhere, so the sums of their norms and masses are upper bounds.
    """

    parts: tuple[Part, ...] = ()
    degree: Expr = sp.S.Zero
    overlapping: bool = False

    @classmethod
    def of_sum(cls, terms: Sequence["Decomposition"], overlapping: bool = False) -> "Decomposition":
        parts = tuple(part for term in terms for part in term.parts)
        degree = sp.Max(0, *(term.degree for term in terms))
        return cls(parts, degree, overlapping or any(term.overlapping for term in terms))


def decompose(target: Target, digits: int) -> Decomposition:
    if target.is_symmetric and target.dimension != 1:
        terms = [_symmetric(term, target.dimension, digits) for term in sp.Add.make_args(target.expression)]
        found = [term for term in terms if term is not None]
        # Growing terms, like overlapping ones, might cancel each other; written out, they do.
        growing = sum(term.degree != 0 for term in found)
        if len(found) == len(terms) and growing <= 1:
            whole = Decomposition.of_sum(found, may_cancel([part for term in found for part in term.parts]))
            if not whole.overlapping or not target.dimension.is_Integer or target.dimension > 20:
                return whole
        elif not target.dimension.is_Integer:
            raise no_spectrum(target.expression, " in a symbolic dimension")
    explicit = target.written_out()
    if not explicit.named:
        return Decomposition()
    groups = _connected(sp.Add.make_args(explicit.expression), explicit.named)
    return Decomposition.of_sum([_explicit(terms, explicit.named, digits) for terms in groups])


def _connected(items: Sequence[Expr], variables: Variables) -> list[list[Expr]]:
    """The items in groups that share no coordinate. Constants are left out."""
    groups: list[tuple[set[sp.Symbol], list[Expr]]] = []
    for item in items:
        if used := item.free_symbols & set(variables):
            touching = [group for group in groups if group[0] & used]
            groups = [group for group in groups if not group[0] & used]
            groups.append((used.union(*(g[0] for g in touching)), [*(e for g in touching for e in g[1]), item]))
    return [members for _, members in groups]


def _transform(expression: Expr, variables: Variables, digits: int) -> Transform:
    axes = tuple(axis for axis, x in enumerate(variables) if x in expression.free_symbols) or (0,)
    own = tuple(variables[axis] for axis in axes)
    result = transform(expression, own, axes, digits)
    constant, rest = expression.as_independent(*own, as_Add=False)
    strength, wave = rest.args[0].as_independent(*own, as_Add=False) if isinstance(rest, sp.exp) else (0, rest)
    if isinstance(rest, sp.exp) and isinstance(wave, sp.cos | sp.sin):
        size = sum(absolute(wave.args[0].diff(x)) for x in own)
        known = tuple(absolute(constant) * size**n * moment for n, moment in enumerate(bessel_moments(strength)))
        return replace(result, flat=replace(result.flat, known_moments=known))
    return result


def _degree(result: Transform, variables: Variables) -> Expr:
    if result.unbounded is not None:
        return sp.oo
    return sp.Integer(sp.Poly(result.polynomial, *variables).total_degree() if result.polynomial != 0 else 0)


def _choices(result: Transform) -> list[tuple[Factor, ...]]:
    return [*([(result.flat,)] if result.flat.atoms or result.flat.lines else []), *result.products]


def _blocks(term: Expr, variables: Variables) -> tuple[Expr, list[Expr]]:
    """A constant, and the term's factors on separate coordinates."""
    factors = [
        piece
        for factor in sp.Mul.make_args(term)
        for piece in (
            map(sp.exp, sp.Add.make_args(sp.expand(factor.args[0]))) if isinstance(factor, sp.exp) else [factor]
        )
    ]
    constant = sp.Mul(*(factor for factor in factors if not factor.has(*variables)))
    return constant, [sp.Mul(*group) for group in _connected(factors, variables)]


def _explicit(terms: list[Expr], variables: Variables, digits: int) -> Decomposition:
    """Terms are added before the transform, where they merge exactly, unless a product is better kept as one."""
    parts, merged = [], []
    for term in terms:
        constant, blocks = _blocks(term, variables)
        results = [_transform(block, variables, digits) for block in blocks] if len(blocks) > 1 else []
        is_flat = sum(bool(r.flat.lines) + 2 * bool(r.products) for r in results) <= 1
        size = math.prod(len(r.flat.atoms) + len(r.flat.lines) for r in results)
        is_mergeable = is_flat and size <= (_MOST_MERGED if len(terms) > 1 else 0)
        if not results or is_mergeable or any(_degree(r, variables) != 0 for r in results):
            merged.append(term)
        elif math.prod(len(_choices(r)) for r in results) > _MOST_PARTS:
            raise InputError(f"the target has more than {_MOST_PARTS} products of continuous spectra; simplify it")
        else:
            parts += [Part(constant, sum(choice, ())) for choice in product(*map(_choices, results))]
    degree = sp.S.Zero
    if merged:
        result = _transform(sp.Add(*merged), variables, digits)
        parts += [Part(sp.S.One, factors) for factors in _choices(result)]
        degree = _degree(result, variables)
    return Decomposition(tuple(parts), degree, may_cancel(parts))


def _symmetric(term: Expr, dimension: Expr, digits: int) -> Decomposition | None:
    """A sum or a product over the coordinates, or a function of their sum, in any dimension; otherwise None."""
    if not term.has(OverCoordinates):
        return Decomposition()
    constant, rest = term.as_independent(OverCoordinates, as_Add=False)
    if (body := _product_body(rest, dimension)) is not None:
        layout = Layout.PRODUCT
    elif isinstance(rest, CoordinateSum):
        layout, body = Layout.SUM, rest.args[0]
    elif all(
        isinstance(s, CoordinateSum) and not s.args[0].diff(entry).has(entry) for s in rest.atoms(OverCoordinates)
    ):
        lines = {s: s.args[0] + (dimension - 1) * s.args[0].xreplace({entry: 0}) for s in rest.atoms(OverCoordinates)}
        layout, body = Layout.RIDGE, rest.xreplace(lines)
    else:
        return None
    result = _transform(body, (entry,), digits)
    degree = _degree(result, (entry,))
    if layout is Layout.PRODUCT and degree != 0:
        if degree is sp.oo or result.flat.lines or any(any(atom.frequency) for atom in result.flat.atoms):
            return Decomposition(degree=sp.oo)
        return Decomposition(degree=degree * dimension) if dimension.is_Integer else None
    return Decomposition(tuple(Part(constant, factors, layout, dimension) for factors in _choices(result)), degree)


def _product_body(expression: Expr, dimension: Expr) -> Expr | None:
    """g, if the expression is g(x[i]) multiplied over the coordinates."""
    if isinstance(expression, CoordinateProduct):
        return expression.args[0]
    if expression.is_Mul or (expression.is_Pow and expression.exp.is_Integer):
        parts = expression.args if expression.is_Mul else expression.args[:1]
        bodies = [_product_body(part, dimension) for part in parts]
        return None if None in bodies else expression.func(*bodies, *expression.args[len(bodies) :])
    if not isinstance(expression, sp.exp):
        return None
    exponent = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expression.args[0])):
        weight, total = term.as_independent(OverCoordinates, as_Add=False)
        if total != 1 and not isinstance(total, CoordinateSum):
            return None
        exponent += weight / dimension if total == 1 else weight * total.args[0]
    return sp.exp(exponent)
