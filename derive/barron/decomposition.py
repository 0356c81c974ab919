"""Splitting a target function into a polynomial and parts whose Fourier measures are known.

The Fourier measure F of f satisfies f(x) = Re ∫ exp(iω·x) F(dω). Its Barron norms ∫ ‖ω‖₁^s |F(dω)| bound the error with
which a network with one hidden layer can approximate f, and the command `barron` reports them. Only simple functions
have their F (or *spectrum*) in a table. So `decompose` splits f into such functions, and `Spectrum` adds up the parts'
norms.

A `Part` is the measure of a product of functions, stored as one `Factor` for each function. A factor consists of atoms
(point masses) and lines (densities along a line of frequencies). For example, x1² + cos(x2)·exp(-x3²) has a polynomial
of degree 2 and one part. That part has a factor of two atoms for the cosine, and a factor of one line for the Gaussian.

Multiplying a product out takes time that is exponential in the dimension, so a product over separate coordinates stays
a product. A symmetric target, which treats all coordinates alike through sum(...) or prod(...) over x[i], needs the
transform of just one coordinate, in any dimension. Throughout, `digits` is the accuracy to which infinite series are
kept.

To "write out" a target is to expand its sum(...) and prod(...) coordinate by coordinate. `transform` gives the measure
of a formula in a few coordinates, as a `Transform`. Its field `flat` has the atoms and lines, and its field `products`
has the measures that spread over two or more dimensions.
"""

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

# A product with at most this many atoms and lines is multiplied out, so that it can merge with other terms.
_MOST_MERGED = 512
# A product that splits into more parts than this is refused, to limit the work.
_MOST_PARTS = 500
# Up to this dimension, a symmetric target whose parts may cancel is written out, which merges them exactly.
_MOST_WRITTEN_TO_MERGE = 20


@dataclass(frozen=True)
class Decomposition:
    """A function as the sum of a polynomial and of functions whose Fourier measures are `parts`.

    `degree` is the polynomial's degree, or infinity if some term has no finite Barron norm at all. If `overlapping`,
    the parts may cancel somewhere, so a sum over them, such as that of their Barron norms, is only an upper bound.
    """

    parts: tuple[Part, ...] = ()
    degree: Expr = sp.S.Zero
    overlapping: bool = False

    @classmethod
    def of_sum(cls, terms: Sequence["Decomposition"], overlapping: bool = False) -> "Decomposition":
        """The decomposition of a sum. `overlapping` says whether parts of different terms may cancel."""
        parts = tuple(part for term in terms for part in term.parts)
        degree = sp.Max(0, *(term.degree for term in terms))
        return cls(parts, degree, overlapping or any(term.overlapping for term in terms))


def decompose(target: Target, digits: int) -> Decomposition:
    """The target's decomposition. Raises `InputError` if the spectrum of some term cannot be found."""
    if target.is_symmetric and target.dimension != 1:
        terms = [_symmetric(term, target.dimension, digits) for term in sp.Add.make_args(target.expression)]
        found = [term for term in terms if term is not None]
        # Two terms that grow without bound might cancel each other. Only writing them out would show that.
        growing = sum(term.degree != 0 for term in found)
        if len(found) == len(terms) and growing <= 1:
            whole = Decomposition.of_sum(found, may_cancel([part for term in found for part in term.parts]))
            can_write_out = target.dimension.is_Integer and target.dimension <= _MOST_WRITTEN_TO_MERGE
            if not (whole.overlapping and can_write_out):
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
        used = item.free_symbols & set(variables)
        if not used:
            continue
        apart = []
        joined_coordinates = set(used)
        joined_members = []
        for coordinates, members in groups:
            if coordinates & used:
                joined_coordinates |= coordinates
                joined_members += members
            else:
                apart.append((coordinates, members))
        groups = [*apart, (joined_coordinates, [*joined_members, item])]
    return [members for _, members in groups]


def _transform(expression: Expr, variables: Variables, digits: int) -> Transform:
    """The Fourier measure of an expression, in the coordinates that it uses.

    The measure of exp(a·cos θ) is a series that gets cut off, so the whole series' exact moments are attached to it.
    """
    axes = tuple(axis for axis, x in enumerate(variables) if x in expression.free_symbols) or (0,)
    own = tuple(variables[axis] for axis in axes)
    result = transform(expression, own, axes, digits)
    constant, rest = expression.as_independent(*own, as_Add=False)
    if not isinstance(rest, sp.exp):
        return result
    strength, wave = rest.args[0].as_independent(*own, as_Add=False)
    if isinstance(wave, sp.cos | sp.sin):
        size = sum(absolute(wave.args[0].diff(x)) for x in own)
        known = tuple(absolute(constant) * size**n * moment for n, moment in enumerate(bessel_moments(strength)))
        return replace(result, flat=replace(result.flat, known_moments=known))
    return result


def _degree(result: Transform, variables: Variables) -> Expr:
    """The degree of the transform's polynomial, or infinity if a term has no finite Barron norm."""
    if result.unbounded is not None:
        return sp.oo
    if result.polynomial == 0:
        return sp.S.Zero
    return sp.Integer(sp.Poly(result.polynomial, *variables).total_degree())


def _choices(result: Transform) -> list[tuple[Factor, ...]]:
    """List the measures that add up to the transform, each as a product of factors.

    To multiply out a product of several transforms is to choose one of these from each.
    """
    if result.flat.atoms or result.flat.lines:
        return [(result.flat,), *result.products]
    return list(result.products)


def _blocks(term: Expr, variables: Variables) -> tuple[Expr, list[Expr]]:
    """Split a term into a constant and "blocks", which are factors that share no coordinate.

    For example, 3·cos(x1)·exp(-x1² - x2²) gives 3 and the blocks cos(x1)·exp(-x1²) and exp(-x2²).
    """
    factors: list[Expr] = []
    for factor in sp.Mul.make_args(term):
        if isinstance(factor, sp.exp):  # exp(a + b) is exp(a)·exp(b)
            factors += map(sp.exp, sp.Add.make_args(sp.expand(factor.args[0])))
        else:
            factors.append(factor)
    constant = sp.Mul(*(factor for factor in factors if not factor.has(*variables)))
    return constant, [sp.Mul(*group) for group in _connected(factors, variables)]


def _explicit(terms: list[Expr], variables: Variables, digits: int) -> Decomposition:
    """The decomposition of a sum of terms in named coordinates.

    The terms are added before the transform, where they merge exactly, unless a term is a product that is better kept
    as one.
    """
    parts = []
    merged = []
    for term in terms:
        constant, blocks = _blocks(term, variables)
        if len(blocks) > 1:
            results = [_transform(block, variables, digits) for block in blocks]
        else:
            results = []
        # Multiplied out, the product has only atoms and lines if at most one block has a continuous spectrum.
        continuous_blocks = sum(1 for r in results if r.flat.lines)
        is_flat = continuous_blocks <= 1 and not any(r.products for r in results)
        size = math.prod(len(r.flat.atoms) + len(r.flat.lines) for r in results)
        most_merged = _MOST_MERGED if len(terms) > 1 else 0  # a lone term has nothing to merge with
        is_mergeable = is_flat and size <= most_merged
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
    """Decompose a term c·Π g(x[i]), c·Σ g(x[i]) or c·g(Σ x[i]), or return None for a term of another form.

    Only g, the `body`, is transformed, so the result is valid in any dimension. The `layout` records which of the three
    forms the term has. `entry` is the symbol x[i].
    """
    if not term.has(OverCoordinates):
        return Decomposition()
    constant, rest = term.as_independent(OverCoordinates, as_Add=False)
    body = _product_body(rest, dimension)
    if body is not None:
        layout = Layout.PRODUCT
    elif isinstance(rest, CoordinateSum):
        layout = Layout.SUM
        body = rest.args[0]
    elif all(map(_is_linear_sum, rest.atoms(OverCoordinates))):
        # Σ (a·x[i] + b) is a·Σ x[i] + d·b. In the body, x[i] stands for the sum of the coordinates.
        lines = {s: s.args[0] + (dimension - 1) * s.args[0].xreplace({entry: 0}) for s in rest.atoms(OverCoordinates)}
        layout = Layout.RIDGE
        body = rest.xreplace(lines)
    else:
        return None
    result = _transform(body, (entry,), digits)
    degree = _degree(result, (entry,))
    if layout is Layout.PRODUCT and degree != 0:
        # In a product, a polynomial that multiplies a wave grows without bound and is no polynomial.
        if degree is sp.oo or result.flat.lines or any(any(atom.frequency) for atom in result.flat.atoms):
            return Decomposition(degree=sp.oo)
        if dimension.is_Integer:
            return Decomposition(degree=degree * dimension)
        return None
    return Decomposition(tuple(Part(constant, factors, layout, dimension) for factors in _choices(result)), degree)


def _is_linear_sum(combined: OverCoordinates) -> bool:
    return isinstance(combined, CoordinateSum) and not combined.args[0].diff(entry).has(entry)


def _product_body(expression: Expr, dimension: Expr) -> Expr | None:
    """The formula g for which the expression is the product of g(x[i]) over the coordinates, or None."""
    if isinstance(expression, CoordinateProduct):
        return expression.args[0]
    if expression.is_Mul or (expression.is_Pow and expression.exp.is_Integer):
        parts = expression.args if expression.is_Mul else expression.args[:1]
        bodies = [_product_body(part, dimension) for part in parts]
        if None in bodies:
            return None
        return expression.func(*bodies, *expression.args[len(bodies) :])
    if not isinstance(expression, sp.exp):
        return None
    exponent = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(expression.args[0])):
        weight, total = term.as_independent(OverCoordinates, as_Add=False)
        if total != 1 and not isinstance(total, CoordinateSum):
            return None
        if total == 1:  # a constant is shared out among the coordinates
            exponent += weight / dimension
        else:
            exponent += weight * total.args[0]
    return sp.exp(exponent)
