"""A proof that a mean over standard normals does not exist.

E[body] needs the body to exist for almost every value of the normals, and a finite mean of |body|. The normal density
is positive and continuous, so each of these shows that the mean does not exist:

- A *hole*: a region on which the body exists nowhere. E[sqrt(G + 1)] has one where G < -1.
- A *pole*: a bounded region on which the body is rest/base^k + others, where k ≥ 1, the rest stays away from 0, the
  others are bounded, and the base changes sign and has bounded slopes. Then |base| is at most a multiple of the
  distance to a zero, whose reciprocal has no finite integral. E[1/(2·G + 1)²] has one round G = -1/2.

A region gives each normal an interval. The whole space is halved again and again, to a limited number of regions.
Means that diverge in other ways, as E[exp(G²)] does, are not recognised.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product

from flint import arb

from derive.terms.algebra import Simplifier, add, multiply, parts, simplify
from derive.terms.balls import enclose
from derive.terms.existence import Existence
from derive.terms.identities import is_continuous
from derive.terms.monotone import slope_in
from derive.terms.precision import working_precision
from derive.terms.regions import Region, balls_on, everywhere, halved, is_bounded, truth_on
from derive.terms.term import Term, symbol

_NORMALS = {Term("random", value=name): symbol(f"<{name}>") for name in ("G", "H")}
_BITS = 128
_MOST_REGIONS = 200
"""This only limits the effort."""


@lru_cache(maxsize=256)
def has_no_mean(body: Term) -> bool:
    """Whether a formula in the normals G and H, as it was typed and with no other symbol, is shown to have no mean."""
    # A step excuses the factors beside it, and the other operations have rules of existence of their own.
    if not body.symbols or body.symbols - _NORMALS.keys() or body.find("step", "given", "integral", "diff", "inf"):
        return False
    body = body.replaced(_NORMALS)
    needs = Existence(Simplifier()).of(body)
    pending = deque([everywhere(body.symbols)])
    with working_precision(_BITS):
        for _ in range(_MOST_REGIONS):
            if not pending:
                break
            region = pending.popleft()
            exists = truth_on(needs, region)
            if exists is False or (exists is None and _has_pole(simplify(body), region)):
                return True
            if exists is None:
                pending += halved(region)
    return False


def _has_pole(body: Term, region: Region) -> bool:
    """Whether a simplified formula has a pole in a region, in the sense of this module's opening."""
    if not is_bounded(region):
        return False
    balls = balls_on(region)
    for base, rest, others in _as_fractions(body):
        of_rest = enclose(rest, balls)
        is_rest_tame = of_rest.is_finite() and of_rest != 0 and enclose(others, balls).is_finite()
        if is_rest_tame and _changes_sign(base, region) and _has_bounded_slopes(base, balls):
            return True
    return False


def _as_fractions(body: Term) -> Iterator[tuple[Term, Term, Term]]:
    """The base, the rest and the others, for each way to write a formula as rest/base^k + others with k ≥ 1."""
    summands = parts("add", body)
    for summand in summands:
        factors = parts("multiply", summand)
        for factor in factors:
            if factor.op != "power" or factor.args[1].op != "number" or factor.args[1].value > -1:
                continue
            base = factor.args[0]
            if base.op == "abs":  # only the size of the base matters
                (base,) = base.args
            rest = multiply(*[other for other in factors if other is not factor])
            others = add(*[other for other in summands if other is not summand])
            yield base, rest, others


def _changes_sign(base: Term, region: Region) -> bool:
    """Whether a formula is positive at one corner of a region, and negative at another."""
    corners = (dict(zip(region, map(enclose, corner), strict=True)) for corner in product(*region.values()))
    values = [enclose(base, corner) for corner in corners]
    return any(value > 0 for value in values) and any(value < 0 for value in values)


def _has_bounded_slopes(base: Term, balls: Mapping[Term, arb]) -> bool:
    slopes = [slope_in(base, name) for name in balls]
    return is_continuous(base) and all(enclose(term, balls).is_finite() for term in (base, *slopes))
