"""Gaussian integrals at any precision with an estimated error, for a user who wants many digits but no proof.

An estimator's fixed-point equations contain means over normal variables that have no closed form. Each is computed as

    ∫ f(z)·φ(position(z)) dz,   for the standard normal density φ, which is called the weight.

For E f(Z) with a standard normal Z, the position is z. But many means are of a function of z = prox(x), the loss's
proximal map at x ~ N(m, s²). The prox is implicit, while its inverse x(z) = z + V·loss'(z), for the step V, is a
formula. So such a mean is integrated over z, with position(z) = (x(z) - m)/s. The position rises with a slope of at
least 1/s, which bounds how fast φ decays, and s is passed as `scale`.

The integrands are called `bodies`. Several are integrated together, at the `given` values of their other inputs. The
`_mesh` picks a finite range, and divides it at `edges` that lie close together wherever a body changes quickly, as
Φ(100·z) does at 0. Three methods are tried in turn:

1. The inner integral of a double one reuses one grid for many values of the outer variable (`ShiftedMeans`).
2. A smooth mean over the whole line takes the trapezoid rule, which converges geometrically there. Its nodes
   come from `stretched_balls`.
3. Any other integral takes Gauss-Legendre rules on each subinterval, or *panel*.

A result is a *ball*, the Arb library's midpoint ± radius. Its radius is the difference between two quadrature rules,
plus bounds on the two tails outside the range. That is no proof, but it is quicker, and serves more integrands.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from flint import arb, arb_mat, ctx

from derive.terms.precision import working_precision
from numerics.compiler.emission import Primitives, Program
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import beyond_edge
from numerics.quadrature.bounds.wide_floats import WIDE_FLOATS, ball_within, wide_floats
from numerics.quadrature.guarded_mesh import GuardedMesh
from numerics.quadrature.mesh import Balls, Failed, shortfall, usual_degree
from numerics.quadrature.on_balls import BallIntegrator
from numerics.quadrature.shifted import ShiftedMeans
from numerics.quadrature.trapezoid_errors import allowed_error, error_from_gap
from numerics.support.time_limit import check_deadline

if TYPE_CHECKING:
    from numerics.quadrature.stretched_balls import BallNodes

_FIRST_SHARE = 0.9
"""The trapezoid rule's first step is this share of the usual one, which costs less than a second try would."""
_MARGIN = 2.5
"""The deviations by which the trapezoid rule's window is wider than the weight alone needs."""
_EVEN_TRIES = 3
# The factors on the reach of the window and on the step, for a further try.
_WIDER = 1.3
_FINER = 0.65
_SPARE_BITS = 12
"""An outer panel's inner integrals get so many bits more than the panel needs, rounded up to a multiple of this."""
_DOUBLINGS = 7
"""How often the edge of a tail is moved twice as far out, in search of a finite bound."""


class _EvenSum(NamedTuple):
    """An integral by the trapezoid rule, the two parts of its error, and the error that is allowed."""

    total: arb
    of_step: arb | int
    of_tails: arb
    allowed: arb


def _unless_cancelled(size: arb) -> arb:
    """A ball's midpoint, or 0 if the ball is only what is left of terms that cancel, which is no sign of a pole."""
    return arb(0) if size.contains(0) and size.rad() < 1 else size.mid()


class EstimatedIntegrator(BallIntegrator):
    """An integrator whose errors are checked but not proved."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        super().__init__(integrands, primitives, GuardedMesh)
        self._shifted = ShiftedMeans.of(integrands, self._mesh.features, primitives)

    @cached_property
    def _log_tails(self) -> Program:
        return beyond_edge(self._integrands, self._integrands.bodies).compiled(WIDE_FLOATS)

    @cached_property
    def _even_nodes(self) -> "BallNodes":
        from numerics.quadrature.stretched_balls import BallNodes  # a model with no integrals needs no SciPy

        return BallNodes(self._integrands, self._mesh.features)

    @cached_property
    def _suits_trapezoids(self) -> bool:
        """Whether the trapezoid rule is tried.

        An integrand with poles of its own needs more nodes, which pays only in an inner integral. The rule has no guard
        against a hump that its features do not show.
        """
        features = self._mesh.features
        is_inner = any(map(self._integrands.graph.free, self._integrands.given))
        return features.is_smooth_on_the_line and (features.is_gentle or (is_inner and not features.can_peak_sharply))

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        if self._shifted is not None:
            means = self._shifted(given)
            if means:
                return means
        if self._mesh.features.singular:  # a body may have a pole
            self._check_limits(scale, lower, upper, given)
        if self._suits_trapezoids:
            means = self._by_trapezoids(scale, given)
            if means is not None:
                return means
        return super()._integrate(scale, lower, upper, given)

    def _check_limits(self, scale: arb, lower: arb, upper: arb, given: Balls) -> None:
        """Fail unless any pole at a limit is weaker than 1/z, however little weight there is at that limit."""
        for limit, inwards in ((lower, scale.mid()), (upper, -scale.mid())):
            if not limit.is_finite():
                continue
            # At a distance d from the limit, d·|body| must fall as d does.
            distances = [inwards * arb(2) ** -(ctx.prec * quarters // 4) for quarters in (2, 3)]
            masses = [[abs(value * d) for value in self._bodies(limit + d, *given)] for d in distances]
            if any(2 * _unless_cancelled(nearer) > further.mid() for further, nearer in zip(*masses, strict=True)):
                raise Failed

    def _by_trapezoids(self, scale: arb, given: Balls) -> Balls | None:
        """The integrals over the whole line by the trapezoid rule, or None if that is too costly or not accurate."""
        # The weight is below 2^-bits where position² is 1.4·bits. The rest allows for a body that shifts the mass.
        reach = (1.4 * ctx.prec) ** 0.5 + _MARGIN
        share = _FIRST_SHARE
        for _ in range(_EVEN_TRIES):
            check_deadline()
            rule = self._even_nodes(scale, given, reach, share)
            if rule is None:
                return None
            sums = self._even_sums(*rule, scale, given)
            if not all(each.total.is_finite() for each in sums):
                return None
            if all(each.of_step + each.of_tails <= each.allowed for each in sums):
                return [each.total + arb(0, (each.of_step + each.of_tails).upper()) for each in sums]
            if not all(2 * each.of_tails <= each.allowed for each in sums):
                reach *= _WIDER
            if not all(2 * each.of_step <= each.allowed for each in sums):
                share *= _FINER
        return None

    def _even_sums(self, nodes: Balls, weights: Balls, scale: arb, given: Balls) -> list[_EvenSum]:
        bodies = self._bodies
        rows = [bodies(node, *given) for node in nodes]
        # The alternating sum is the gap to the rule with every other node.
        alternating = [-weight if count % 2 else weight for count, weight in enumerate(weights)]
        totals, gaps = (arb_mat([list(weights), alternating]) * arb_mat(rows)).tolist()
        before = self.tail(scale, nodes[0].mid(), -1, given)
        after = self.tail(scale, nodes[-1].mid(), 1, given)
        sums = []
        for index, (total, gap) in enumerate(zip(totals, gaps, strict=True)):
            largest = max(abs((rows[k][index] * weights[k]).mid()) for k in range(0, len(rows), 4))
            size = largest + abs(total)
            # The error of cutting the sum off is taken as the tails' bounds, plus 8 times the end terms for safety.
            ends = abs(rows[0][index]) * weights[0] + abs(rows[-1][index]) * weights[-1]
            of_tails = 8 * ends + (before[index] + after[index]).rad()
            allowed = (allowed_error(size) + 4 * total.rad()).upper()
            sums.append(_EvenSum(total, error_from_gap(gap.abs_lower(), size), of_tails, allowed))
        return sums

    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        """Bounds on the integrals from an edge to side·∞, where `side` is ±1. They are read from the bodies' formulas.

        The bounds are infinite if the formula gives a finite one only from further out, and the mesh then widens. If it
        gives none at all, this raises `Failed`.
        """
        bounds = self._bounds_beyond(scale, edge, side, given)
        reach = side * (abs(edge) + scale)
        further = (self._bounds_beyond(scale, (edge + reach * 2**k).mid(), side, given) for k in range(_DOUBLINGS))
        if not any(all(ball.is_finite() for ball in each) for each in chain([bounds], further)):
            raise Failed
        return bounds

    def _bounds_beyond(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        out = side * self._mesh.graded(edge, given)[0]  # the position at the edge, counted outwards
        log_bounds = self._log_tails(*wide_floats([edge, side * scale, out, *given]))
        return [ball_within(bound) * scale for bound in log_bounds]

    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The integrals over [a, b] by rules of rising degree, until two agree within the tolerances or their radii."""
        bits = max(bits, 0)
        if not self._mesh.features.inner_variables:
            return self._by_rising_degrees(a, b, bits, tolerances, given)
        # Inner integrals cost in proportion to their precision, and a panel in a tail needs little.
        with working_precision(min(ctx.prec, _SPARE_BITS * (math.ceil(max(bits, 24) / _SPARE_BITS) + 1))):
            return self._by_rising_degrees(a, b, bits, tolerances, given)

    def _by_rising_degrees(
        self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls
    ) -> Balls | None:
        # The degrees are tuned: about one node for five bits at first, rising by 15% to about one for three.
        degree = usual_degree(2 + bits / 5)
        coarse: Balls = self._by_rule(a, b, degree, given)
        while degree < 6 + bits / 3:
            degree = usual_degree(1.15 * degree + 1)
            fine = self._by_rule(a, b, degree, given)
            gaps = [(x - y).abs_lower() for x, y in zip(coarse, fine, strict=True)]
            if not all(ball.is_finite() for ball in fine):
                raise Failed
            # The gap is the coarser rule's error, so it may be 4 bits above what is asked of the finer rule.
            if shortfall(gaps, tolerances) <= 4:
                return [
                    value + arb(0, abs(value.mid() - other.mid()).upper())
                    for value, other in zip(fine, coarse, strict=True)
                ]
            coarse = fine
        return None
