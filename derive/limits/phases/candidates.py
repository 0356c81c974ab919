"""The fits that can be exactly optimal in the limit: the true weights, and zero weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.channel import CURVATURE, LATENT, NORM, PROX, SLOPE, VALUE
from derive.calculus.convex import Convex, read_convex
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import LINE, Span, domain_of, minimisers_of, slopes_at
from derive.formulas.special import step
from derive.formulas.trees import put_in
from derive.limits.divergence import among_samples, among_weights
from derive.limits.phases.tangent import Tangent, constant_boundary
from derive.limits.potential import Potential
from derive.limits.sample_means import Input
from derive.limits.symmetries import has_balance
from derive.model import Model, Phase, PhaseKind
from derive.problems import symbols as s
from derive.problems.data import MISTAKE
from derive.problems.linear import Linear
from derive.problems.notation import FreshMean, SampleMean, WeightMean

_FLAT = read_convex(sp.S.Zero, s.t)


@dataclass(frozen=True)
class Candidate:
    """The true weights if `is_truth`, and otherwise zero weights, with an intercept."""

    potential: Potential
    is_truth: bool
    bias: Expr = sp.S.Zero

    def argument(self, entry: Input) -> Expr:
        """A sample's t."""
        value = entry.mean + entry.load * LATENT + entry.own * s.own_normal
        return value.xreplace({s.m: sp.S.Zero, s.bias: self.bias})

    def weight(self, shape: Expr) -> Expr:
        return shape if self.is_truth else sp.S.Zero

    def _typed_loss(self, entry: Input) -> Expr:
        setting = self.potential.setting
        return put_in(setting.loss_at(setting.response_of(entry.group)), {NORM: sp.S.Zero})

    def loss(self, entry: Input) -> Convex:
        has_norm = self.potential.setting.has_norm
        return read_convex(self._typed_loss(entry), s.t) if has_norm else self.potential.loss_of(entry)

    def over_samples(self, body_of: Callable[[Input], Expr]) -> Expr:
        total, infinite = sp.S.Zero, []
        for entry in self.potential.inputs:
            body = body_of(entry).xreplace(entry.group.values)
            if found := among_samples(entry, _FLAT, body_of(entry).xreplace({s.t: PROX})):
                if found.is_certain:
                    return found.value
                infinite.append(found.branch)
            given = entry.group.weight * put_in(body, {s.t: self.argument(entry)})
            total += expectation(over_hidden(expectation(given, [s.own_normal])), [LATENT])
        return sp.Piecewise(*infinite, (total, True))

    def mean_of(self, body: Expr) -> Expr:
        return self.over_samples(lambda _: body)

    def value_of(self, formula: Expr) -> Expr:
        """Of an output. What is 0/0 is undefined, and so are the multipliers."""
        setting, data = self.potential.setting, self.potential.setting.data
        if formula.has(*self.potential.hats, s.L_hat, *[s.V] * self.is_truth):
            return sp.nan
        overlap = data.rho0 if self.is_truth else sp.S.Zero
        unknowns = {s.m: overlap, s.q: overlap, s.V: sp.S.Zero, s.bias: self.bias}
        unknowns[s.q_free] = data.variance.xreplace(unknowns)
        unknowns[s.N] = data.signal_power if self.is_truth else sp.S.Zero

        def over_samples(mean: Expr) -> Expr:
            return self.over_samples(lambda x: put_in(mean.args[0], {VALUE: self._typed_loss(x), **unknowns}))

        def over_weights(mean: Expr) -> Expr:
            truth, body = data.signal_scale * s.shape, mean.args[0].xreplace({VALUE: setting.penalty})
            body = put_in(body, {s.w: self.weight(truth), s.w0: truth, **unknowns})
            shapes = (case.shape for case in data.covariates.cases(LATENT))
            tails = [x for shape in shapes if (x := among_weights(shape, sp.S.One, sp.S.One, _FLAT, body))]
            if certain := [found.value for found in tails if found.is_certain]:
                return certain[0]
            return sp.Piecewise(*(found.branch for found in tails), (data.covariates.mean(body), True))

        # A score of exactly 0 is a guess.
        guessed = {MISTAKE: (MISTAKE + 1 - step(s.t)) / 2}
        means = {mean: over_samples(mean) for mean in formula.atoms(SampleMean)}
        means |= {mean: over_samples(mean.xreplace(guessed)) for mean in formula.atoms(FreshMean)}
        means |= {mean: over_weights(mean) for mean in formula.atoms(WeightMean)}
        value = put_in(put_in(formula, means), unknowns)
        return sp.nan if value.has(sp.nan, sp.zoo) else setting.in_parameters(value)

    @cached_property
    def forbidden_share(self) -> Expr:
        """Of its weights."""
        setting = self.potential.setting
        outside = domain_of(setting.convex_penalty).barrier(s.w).xreplace({sp.oo: sp.S.One})
        return setting.data.covariates.mean(put_in(outside, {s.w: self.weight(s.shape)}))

    @cached_property
    def is_allowed(self) -> bool:
        """Whether it is shown to meet the constraints."""
        broken = self.over_samples(lambda x: domain_of(self.loss(x)).barrier(s.t).xreplace({sp.oo: sp.S.One}))
        return known_sign(self.forbidden_share) == known_sign(broken) == 0

    @cached_property
    def tangent(self) -> Tangent | None:
        setting, inputs = self.potential.setting, self.potential.inputs
        cases = setting.data.covariates.cases(LATENT)
        of_loss = [slopes_at(self.loss(entry), self.argument(entry)) for entry in inputs]
        of_penalty = [slopes_at(setting.convex_penalty, self.weight(case.shape)) for case in cases]
        if None in (*of_loss, *of_penalty) or not self.is_allowed:
            return None
        moved = [entry._replace(mean=-s.bias) if self.is_truth else entry for entry in inputs]
        samples = [(entry, slopes) for entry, slopes in zip(moved, of_loss, strict=True) if slopes]
        weights = [(case, slopes) for case, slopes in zip(cases, of_penalty, strict=True) if slopes]
        has_bias = has_balance(self.potential) and any(slopes != LINE for slopes in of_loss)
        return Tangent(self.potential, samples, weights, has_bias)


@dataclass(frozen=True)
class Finding:
    """A candidate is the only optimum for δ above the boundary. If `is_always_optimal`, it is one of many below it."""

    candidate: Candidate
    boundary: Model
    is_always_optimal: bool = False


def _is_well_specified(potential: Potential) -> bool:
    data = potential.setting.data
    return isinstance(data, Linear) and potential.setting.is_plain and data.features is None and data.unobserved == 0


def is_truth_allowed(potential: Potential) -> bool:
    """Whether the true weights are shown to meet the constraints, so that no sample size makes those infeasible."""
    return _is_well_specified(potential) and any(each.is_allowed for each in _truths(potential))


def is_truth_forbidden(potential: Potential) -> bool:
    return known_sign(Candidate(potential, is_truth=True).forbidden_share) == 1


def _atoms_of_the_noise(potential: Potential) -> list[Expr]:
    atoms = [entry.mean.xreplace({s.bias: sp.S.Zero}) for entry in potential.inputs if entry.own == 0]
    return [atom for atom in atoms if atom.free_symbols <= {p.symbol for p in potential.setting.parameters}]


def _truths(potential: Potential) -> list[Candidate]:
    """The true weights, with each intercept that puts an atom of the noise on a kink of the loss, or at its least."""
    loss, biases = potential.setting.convex_loss, [sp.S.Zero]
    least = minimisers_of(loss)
    if potential.setting.has_bias and (least is None or least.is_point):
        points = [joint.point for joint in loss.joints if joint.is_kink] + ([least.lower] if least else [])
        biases = [atom - point for atom in _atoms_of_the_noise(potential) for point in points] or biases
    return [Candidate(potential, is_truth=True, bias=bias) for bias in dict.fromkeys(biases)]


def recovery(potential: Potential, name: str) -> Finding | None:
    setting = potential.setting
    if not _is_well_specified(potential):
        return None
    if not _atoms_of_the_noise(potential) and all(piece.has(s.t) for piece in setting.convex_loss.function.pieces):
        return None
    if len(truths := _truths(potential)) > 1:
        truths = [each for each in truths if each.tangent and _holds_the_intercept(each.tangent) != 0]
    # If the parameters decide among several, the one without an intercept is followed.
    followed = truths if len(truths) == 1 else [each for each in truths if each.bias == 0]
    return _finding(followed[0], name) if followed else None


def collapse(potential: Potential, name: str) -> Finding | None:
    setting = potential.setting
    if setting.has_outer or not (potential.is_shared and setting.data.classifies and setting.data.has_true_weights):
        return None
    if setting.has_norm:
        return None if has_balance(potential) else _by_norm(Candidate(potential, is_truth=False), name)
    if not any(joint.is_kink for loss in setting.convex_losses.values() for joint in loss.joints):
        return None
    if not has_balance(potential):
        return _finding(Candidate(potential, is_truth=False), name)
    return _with_intercept_on_a_kink(potential, name)


def _finding(candidate: Candidate, name: str) -> Finding | None:
    if (tangent := candidate.tangent) is None:
        return None
    of_loss, of_penalty = ([slopes for _, slopes in side] for side in (tangent.samples, tangent.weights))
    if all(slopes.holds_zero for slopes in (*of_loss, *of_penalty)):
        cones = _among_minimisers(candidate, tangent)
        boundary = None if cones is None else cones.boundary(name, is_threshold=True)
        return None if boundary is None else Finding(candidate, boundary, is_always_optimal=True)
    if all(slopes.is_point for slopes in of_loss):
        return None
    is_cone = all(slopes.is_cone for slopes in of_loss)
    if is_cone and not any(map(_widens, of_penalty)):  # the penalty's slopes only hurt, and count for nothing
        if not (candidate.is_truth or all(slopes.holds_zero for slopes in of_penalty)):
            return None  # they may offset the labels' pull on the weights
        tangent = replace(tangent, weights=[(case, _infinite_part(slopes)) for case, slopes in tangent.weights])
    is_threshold = is_cone or (candidate.is_truth and all(slopes.is_cone for slopes in of_penalty))
    boundary = tangent.boundary(name, is_threshold)
    if tangent.has_bias:
        boundary = _never_unless(boundary, _holds_the_intercept(tangent))
    return Finding(candidate, boundary)


def _widens(slopes: Span) -> bool:
    """Whether scaling it up takes in more of a standard normal."""
    lower, upper = (sp.S.Zero if end.is_infinite else end for end in slopes)
    return not slopes.is_point and not is_nonnegative(lower - upper)


def _infinite_part(slopes: Span) -> Span:
    return Span(*(end if end.is_infinite else sp.S.Zero for end in slopes))


def _among_minimisers(candidate: Candidate, tangent: Tangent) -> Tangent | None:
    """The other optima are the fits that keep every term at its least."""
    potential = candidate.potential
    least = [minimisers_of(candidate.loss(entry)) for entry in potential.inputs]
    if None in least or (weights := minimisers_of(potential.setting.convex_penalty)) is None:
        return None
    cones = [own.normal_cone(candidate.argument(x)) for own, x in zip(least, potential.inputs, strict=True) if own]
    return Tangent(
        potential,
        [(entry, cone) for (entry, _), cone in zip(tangent.samples, cones, strict=True)],
        [(case, weights.normal_cone(candidate.weight(case.shape))) for case, _ in tangent.weights],
        tangent.has_bias and set(cones) != {LINE},
    )


def _holds_the_intercept(tangent: Tangent) -> Expr:
    """1 if the cost rises whichever way the intercept moves, and otherwise 0."""
    result = sp.S.One
    for side in (-1, 1):
        moves = [(x.group.weight, side * x.mean.diff(s.bias), slopes) for x, slopes in tangent.samples]
        rises = [weight * move * (slopes.upper if move > 0 else slopes.lower) for weight, move, slopes in moves]
        if not any(end.is_infinite and end * move > 0 for _, move, slopes in moves for end in slopes):
            means = (expectation(over_hidden(expectation(rise, [s.own_normal])), [LATENT]) for rise in rises)
            total = sp.expand(tangent.potential.setting.in_parameters(sp.Add(*means)))
            result *= step(total) if (sign := known_sign(total)) is None else int(sign > 0)
    return result


def _never_unless(boundary: Model, indicator: Expr) -> Model:
    (name,) = boundary.outputs
    if indicator.is_Number:
        return boundary if indicator else constant_boundary(name, sp.oo)
    phases = (
        Phase("finite", PhaseKind.EQUATIONS, sp.Gt(indicator, sp.S.Half, evaluate=False), "a kink holds the intercept"),
        Phase("never", PhaseKind.CLOSED_FORM, sp.Lt(indicator, sp.S.Half, evaluate=False), "", {name: sp.oo}),
    )
    return replace(boundary, phases=phases)


def _with_intercept_on_a_kink(potential: Potential, name: str) -> Finding | None:
    """Which kink holds it may depend on the parameters, so each counts with its indicator."""
    found = [(c, c.tangent, _holds_the_intercept(c.tangent)) for c in _on_kinks(potential) if c.tangent]
    found = [each for each in found if each[2] != 0]
    if len(found) == 1 and found[0][2] == 1:
        return _finding(found[0][0], name)
    if not found or any(end.is_infinite for _, own, _ in found for _, slopes in own.samples for end in slopes):
        return None
    if any(all(slopes.holds_zero for _, slopes in own.samples) for _, own, _ in found):
        return None
    first, samples = found[0][1], []
    for place, entry in enumerate(potential.inputs):
        ends = (sp.Add(*(holds * own.samples[place][1][k] for _, own, holds in found)) for k in (0, 1))
        samples.append((entry, Span(*ends)))
    boundary = replace(first, samples=samples).boundary(name, is_threshold=False)
    bias = sp.Add(*(holds * candidate.bias for candidate, _, holds in found))
    return Finding(replace(found[0][0], bias=bias), _never_unless(boundary, sp.Add(*(each[2] for each in found))))


def _on_kinks(potential: Potential) -> Iterator[Candidate]:
    kinks = ((x, joint) for x in potential.inputs for joint in potential.loss_of(x).joints if joint.is_kink)
    for bias in dict.fromkeys(joint.point * entry.mean.diff(s.bias) for entry, joint in kinks):
        yield Candidate(potential, is_truth=False, bias=bias)


def _by_norm(candidate: Candidate, name: str) -> Finding | None:
    """Where the loss is smooth, its rise with the norm must outweigh the pull of the samples on the weights."""
    potential, setting = candidate.potential, candidate.potential.setting
    if (tangent := candidate.tangent) is None or not all(slopes.is_point for _, slopes in tangent.samples):
        return None
    slopes = {entry.group.values[s.y]: own.lower for entry, own in tangent.samples}

    def multiplier(direction: sp.Symbol, partner: sp.Symbol) -> Expr:
        formula = potential.stationarity(direction, partner).xreplace({CURVATURE: sp.S.Zero, s.m: sp.S.Zero})
        bodies = {mean: mean.args[0] for mean in formula.atoms(SampleMean)}
        return formula.xreplace({mean: _mean_with(candidate, body, slopes) for mean, body in bodies.items()})

    def rise(entry: Input) -> Expr:
        function = potential.loss_of(entry).function.mapped(lambda piece: piece.diff(NORM))
        return put_in(put_in(function.as_expression(), {s.t: sp.S.Zero}), {NORM: sp.S.Zero})

    pull = tangent.over_weights(s.w**2, stiffness=sp.S.One)
    pull = pull.xreplace({s.m_hat: multiplier(s.m, s.m_hat), s.q_hat: multiplier(s.V, s.q_hat)})
    value = setting.in_parameters(sp.sqrt(pull) / candidate.over_samples(rise))
    return None if value.has(sp.nan, sp.zoo) else Finding(candidate, constant_boundary(name, value))


def _mean_with(candidate: Candidate, body: Expr, slopes: dict[Expr, Expr]) -> Expr:
    return candidate.over_samples(lambda entry: body.xreplace({SLOPE: slopes[entry.group.values[s.y]]}))
