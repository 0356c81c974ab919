"""Enclosures of the state evolution of a Bayes model: the map whose fixed points give the least possible error.

With δ samples per feature, each weight is in effect seen through normal noise of a precision q between 0 and ∞. That
leaves the variance V(q) of a sample's score unknown, and a sample then has the information J(V) about its score. One
step of message passing takes q to T(q) = δ·J(V(q)), and a *root* has T(q) = q. For standard normal weights and y = u +
N(0, σ²), for example, V = 1/(1 + q) and J = 1/(σ² + V). Roots are compared by their *free energy*

    F(q) = A(q) + δ·H(q),   with A = I(q) - q·V/2.

I is the mutual information between a weight and what is seen of it, and H is a response's entropy given the known part
of its score. A certificate carries these formulas as the outputs of a model whose last two parameters are q and V:

    samples δ,   unknown V(q),   information J(V),   of_features A,   of_samples H,   and those in `THEOREMS`.

The checker takes the `THEOREMS` as given, and `derive check` lists them. The first holds since more precision cannot
raise the least error, since Fisher's information is convex in the density, and since conditioning lowers entropy. The
second follows from I′ = V/2 and dH/dV = J/2, which give A′ = -q·V′/2 and F′ = (T - q)·V′/2. The floor and the ceiling
are proved in `derive.posterior.far_end`.

A ball is an interval of Arb's. A formula that is left out, or has no value, is the ball nan, which passes no test.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from flint import arb

from derive.terms.balls import enclose, enclose_to
from derive.terms.precision import working_precision
from derive.terms.term import NAN, Term, number
from numerics.compiler.derivatives import jets
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.proofs.stored import Stored
from numerics.quadrature.proved import PROVED
from numerics.support.time_limit import check_deadline

THEOREMS = (
    "a root has {q} = samples*information, where {V} = unknown; message passing climbs from {q} = 0 to the first root",
    "as {q} rises, unknown falls, information and of_features rise, and of_samples falls",
    "the energy of_features + samples*of_samples falls where samples*information > {q}, and rises where it is < {q}",
    "the best root has the least energy, and {q} = inf counts as a root if the energy falls towards it",
    "information >= least_information, and at every x >= {q} the ratio information/x is between floor and ceiling",
    "at {q} = inf the energy is last_energy, or is -inf if samples > recovery",
    "an output y is finite_y at the best root, or recovered_y if that is {q} = inf; y_amp is y at the first root",
)

Precision = Fraction | float
"""A value of q: a fraction, or else `math.inf`."""

ROUGH_BITS = 48
"""The working precision for a whole interval of q, whose width hides any further bits."""

_UNIT = arb(0, 1)


def ball_at(q: Precision) -> arb:
    return enclose(number(Fraction(q))) if q < math.inf else arb.nan()


@lru_cache(maxsize=512)
def _program(model: Stored, name: str, order: int) -> Program:
    """A formula and its derivatives up to an order: in V for the information, and otherwise in q."""
    graph = Graph()
    inputs = {parameter.symbol: graph.input() for parameter in model.parameters}
    *_, q, unknown = inputs.values()
    formula = Lowering(graph, inputs)(model.outputs.get(name, NAN))
    found = jets(graph, {(): [formula]}, [unknown if name == "information" else q], order, refuse_kinks=True)
    return compile_graph(graph, list(inputs.values()), [node for (node,) in found.values()], PROVED)


@dataclass(frozen=True)
class Curve:
    """A model's formulas, with exact `values` for some parameters. Any other parameter is nan.

    So a result that is not nan holds whatever the other parameters are.
    """

    model: Stored
    values: frozenset[tuple[Term, Term]]

    def enclosed(self, name: str, bits: int, q: arb | None = None, V: arb | None = None, order: int = 0) -> list[arb]:
        """A formula and its derivatives. If q or V is not given, the formula must do without it."""
        check_deadline()
        values = dict(self.values)
        given = [enclose_to(values.get(parameter.symbol, NAN), bits) for parameter in self.model.parameters[:-2]]
        given += [arb.nan() if ball is None else ball for ball in (q, V)]
        with working_precision(bits):
            return list(_program(self.model, name, order)(*given))


@lru_cache(maxsize=1024)
def constant(curve: Curve, name: str, bits: int) -> arb:
    """A formula that has neither q nor V."""
    (ball,) = curve.enclosed(name, bits)
    return ball


@lru_cache(maxsize=2**15)
def in_q(curve: Curve, name: str, q: Precision, bits: int, order: int = 0) -> list[arb]:
    """A formula that has no V, and its derivatives, at one q."""
    with working_precision(bits):
        return curve.enclosed(name, bits, q=ball_at(q), order=order)


@lru_cache(maxsize=2**15)
def on_the_curve(curve: Curve, name: str, q: Precision, bits: int) -> arb:
    """A formula at one q, with V = V(q)."""
    (unknown,) = in_q(curve, "unknown", q, bits)
    with working_precision(bits):
        (ball,) = curve.enclosed(name, bits, ball_at(q), unknown)
    return ball


def between(curve: Curve, name: str, lower: Precision, upper: Precision, bits: int) -> arb:
    """A formula for all q in an interval."""
    with working_precision(bits):
        q = ball_at(lower).union(ball_at(upper))
        (ball,) = curve.enclosed(name, bits, q, _unknown_between(curve, lower, upper, bits))
    return ball


def _unknown_between(curve: Curve, lower: Precision, upper: Precision, bits: int) -> arb:
    """V is monotone, so it lies between its values at the ends."""
    (most,) = in_q(curve, "unknown", lower, bits)
    (least,) = in_q(curve, "unknown", upper, bits)
    return least.union(most)


@lru_cache(maxsize=2**15)
def with_slope(curve: Curve, q: Precision, bits: int) -> tuple[arb, arb]:
    """K(q) = J(V(q)), and its derivative."""
    unknown, unknown_slope = in_q(curve, "unknown", q, bits, order=1)
    information, slope = curve.enclosed("information", bits, V=unknown, order=1)
    with working_precision(bits):
        return information, slope * unknown_slope


@lru_cache(maxsize=2**15)
def bend(curve: Curve, lower: Precision, upper: Precision) -> arb:
    """The second derivative of K(q) = J(V(q)), for all q in an interval. It is J″·V′² + J′·V″."""
    with working_precision(ROUGH_BITS):
        q = ball_at(lower).union(ball_at(upper))
        centre = (lower + upper) / 2
        *_, unknown_bend = curve.enclosed("unknown", ROUGH_BITS, q=q, order=2)
        unknown, unknown_slope = in_q(curve, "unknown", centre, ROUGH_BITS, order=1)
        offsets = ball_at(upper - centre) * _UNIT
        # The mean value theorem is tighter than the formulas of V′ and V are on an interval.
        unknown_slope += unknown_bend * offsets
        unknown += unknown_slope * offsets
        _, slope, own_bend = curve.enclosed("information", ROUGH_BITS, V=unknown, order=2)
        return own_bend * unknown_slope * unknown_slope + slope * unknown_bend


@dataclass(frozen=True)
class Evolution:
    """The state evolution at one point of the parameters.

    `whole` has all their values. `curve` lacks those that only δ and the last energy depend on, so that its enclosures
    serve for every δ.
    """

    whole: Curve
    curve: Curve

    @classmethod
    def at(cls, model: Stored, point: Mapping[Term, Term]) -> "Evolution":
        formulas = (formula for name, formula in model.outputs.items() if name not in ("samples", "last_energy"))
        used = Term("add", *formulas).symbols
        needed = frozenset((name, value) for name, value in point.items() if name in used)
        return cls(Curve(model, frozenset(point.items())), Curve(model, needed))

    def samples(self, bits: int) -> arb:
        """δ, which must be positive."""
        delta = constant(self.whole, "samples", bits)
        return delta if delta > 0 else arb.nan()

    def step(self, q: Precision, bits: int) -> arb:
        """T(q). For q = 0 it is a lower bound."""
        if q == 0:
            information = constant(self.curve, "least_information", bits)
        else:
            information = on_the_curve(self.curve, "information", q, bits)
        with working_precision(bits):
            return self.samples(bits) * information

    def energy(self, for_features: Precision, for_samples: Precision, bits: int) -> arb:
        """A at one q plus δ·H at another. That is F if the two are the same."""
        of_features = on_the_curve(self.curve, "of_features", for_features, bits)
        of_samples = on_the_curve(self.curve, "of_samples", for_samples, bits)
        with working_precision(bits):
            return of_features + self.samples(bits) * of_samples
