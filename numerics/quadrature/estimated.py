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
2. A smooth mean over the whole line takes the trapezoid rule, which converges geometrically there.
3. Any other integral takes Gauss-Legendre rules on each subinterval, or *panel*.

A result is a *ball*, the Arb library's midpoint ± radius. Its radius is the difference between two quadrature rules,
plus bounds on the two tails outside the range. That is no proof, but unlike proved integrals these can be nested.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise

from flint import arb, arb_mat, ctx

from numerics.compiler.emission import Primitives, Program
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import beyond_edge
from numerics.quadrature.bounds.wide_floats import WIDE_FLOATS, ball_within, wide_floats
from numerics.quadrature.guarded_mesh import GuardedMesh
from numerics.quadrature.mesh import Balls, Failed, shortfall, usual_degree
from numerics.quadrature.on_balls import BallIntegrator
from numerics.quadrature.shifted import ShiftedMeans
from numerics.quadrature.trapezoid_errors import FEATURE_STEP, OFF_CENTRE, WEIGHT_STEP, allowed_error, error_from_gap
from numerics.support.time_limit import check_deadline

_EVEN_NODES_PER_BIT = 8
"""The most nodes that the trapezoid rule may take, for each bit of precision."""
_OUTER_STEP = 0.72
"""An outer integral's step is shortened by this factor, which costs less than a second try would."""
_DOUBLINGS = 7
"""How often the edge of a tail is moved twice as far out, in search of a finite bound."""


@lru_cache(maxsize=256)
def _even_rule(count: int) -> arb_mat:
    """Rows for the plain sum, and for the alternating sum, which is its gap to the rule with every other node."""
    return arb_mat([[1] * (count + 1), [(-1) ** k for k in range(count + 1)]])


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

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        if self._shifted is not None:
            means = self._shifted(given)
            if means:
                return means
        if self._mesh.features.singular:  # a body may have a pole
            self._check_limits(scale, lower, upper, given)
        is_whole_line = not (lower.is_finite() or upper.is_finite())
        if self._mesh.features.is_gentle and is_whole_line:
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
        """The integrals over the whole line by the trapezoid rule, or None if that is too costly or not accurate.

        Where the bodies vary on one length scale throughout, it takes a third as many nodes as panels do.
        """
        # The window ends where position² is 1.5·bits + 30, so that the weight is safely below 2^-bits there.
        edges = self._mesh.edges(scale, arb.neg_inf(), arb.pos_inf(), given, 1.5 * ctx.prec + 30)
        step = self._even_step(edges, given)
        span = edges[-1] - edges[0]
        if not float(span) < step * _EVEN_NODES_PER_BIT * ctx.prec:
            return None
        count = 2 * math.ceil(float(span) / step / 2)
        length = span / count
        bodies = self._bodies
        check_deadline()
        first = edges[0] - OFF_CENTRE * length
        rows = arb_mat([bodies(first + length * k, *given) for k in range(count + 1)])
        sums, gaps = (_even_rule(count) * rows).tolist()
        before = self.tail(scale, first.mid(), -1, given)
        after = self.tail(scale, (first + span).mid(), 1, given)
        results: list[arb] = []
        for index, (total, gap) in enumerate(zip(sums, gaps, strict=True)):
            size = max(abs(rows[k, index].mid()) for k in range(0, count, 4)) + abs(total)
            # The error of cutting the sum off is taken as the tails' bounds, plus 8 times the end terms for safety.
            ends = (abs(rows[0, index]) + abs(rows[count, index])) * 8 + (before[index] + after[index]).rad() / length
            error = ends + error_from_gap(gap.abs_lower(), size)
            if not total.is_finite() or not error <= (allowed_error(size) + 4 * total.rad()).upper():
                return None
            results.append((total + arb(0, error.upper())) * length)
        return results

    def _even_step(self, edges: list[arb], given: Balls) -> float:
        """A step that is short enough for the weight and for every function's argument, between any two edges."""
        # `graded` gives the position at a point, and then the argument of each function such as Φ.
        features = [[float(value) for value in self._mesh.graded(edge, given)] for edge in edges]
        step = math.inf
        for (a, b), (at_a, at_b) in zip(pairwise(edges), pairwise(features), strict=True):
            # The lengths over which the position, and each argument, changes by 1.
            deviation, *lengths = (float(b - a) / (abs(y - x) or 1e-300) for x, y in zip(at_a, at_b, strict=True))
            for_weight = WEIGHT_STEP * deviation / ctx.prec**0.5
            step = min(step, for_weight, *(FEATURE_STEP * length / ctx.prec for length in lengths))
        # A variable's value in the graph is its depth of nesting, which is 1 for an innermost integral.
        is_outer = self._integrands.graph.operations[self._integrands.variable].value != 1
        return step * _OUTER_STEP if is_outer else step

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
