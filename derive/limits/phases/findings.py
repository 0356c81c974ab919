"""Whether an estimator can recover the true weights or collapse to zero, and from which sample size on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import CURVATURE, LATENT, NORM, SLOPE
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import LINE, Span, minimisers_of
from derive.formulas.special import step
from derive.formulas.trees import put_in
from derive.limits.phases.candidates import Candidate
from derive.limits.phases.tangent import Tangent, constant_boundary
from derive.limits.potential import Potential
from derive.limits.sample_means import Input
from derive.limits.symmetries import has_balance
from derive.model import Model, Phase, PhaseKind
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.notation import SampleMean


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
    atoms = _atoms_of_the_noise(potential)
    if potential.setting.has_bias and (least is None or least.is_point):
        points = [joint.point for joint in loss.joints if joint.is_kink] + ([least.lower] if least else [])
        biases = [atom - point for atom in atoms for point in points] or biases
    elif potential.setting.has_bias and least and atoms and all(x.is_Rational for x in (*atoms, *least)):
        # Where the loss is flat, the noise may fit inside. If not, an atom may be on either edge.
        low, high = min(atoms) - least.lower, max(atoms) - least.upper
        is_inside = high <= low and len(atoms) == len(potential.inputs)
        biases = [(low + high) / 2] if is_inside else [atom - end for atom in atoms for end in least]
    return [Candidate(potential, is_truth=True, bias=bias) for bias in dict.fromkeys(biases)]


def recovery(potential: Potential, name: str) -> Finding | None:
    setting = potential.setting
    if not (_is_well_specified(potential) and setting.data.covariates.has_full_rank):
        return None
    if not _atoms_of_the_noise(potential) and all(piece.has(s.t) for piece in setting.convex_loss.function.pieces):
        return None
    if len(truths := _truths(potential)) > 1:
        truths = [each for each in truths if each.tangent and _holds_the_intercept(each.tangent) != 0]
    # If the parameters decide among several, the one without an intercept is followed.
    followed = truths if len(truths) == 1 else [each for each in truths if each.bias == 0]
    return _off_other_kinks(_finding(followed[0], name), followed[:1]) if followed else None


def collapse(potential: Potential, name: str) -> Finding | None:
    setting, zero = potential.setting, Candidate(potential, is_truth=False)
    if setting.has_outer or not (setting.data.classifies and setting.data.has_true_weights):
        return None
    if setting.has_norm:
        is_covered = potential.is_shared and not has_balance(potential)
        return _off_other_kinks(_by_norm(zero, name), [zero]) if is_covered else None
    has_kink = any(joint.is_kink for loss in setting.convex_losses.values() for joint in loss.joints)
    if not (has_kink and setting.data.covariates.has_full_rank):
        return None
    if not has_balance(potential):
        return _off_other_kinks(_finding(zero, name), [zero])
    candidates = list(_on_kinks(potential))
    return _off_other_kinks(_with_intercept_on_a_kink(candidates, name), candidates)


def _off_other_kinks(finding: Finding | None, candidates: list[Candidate]) -> Finding | None:
    """The boundary has no answer at values of the parameters that put an atom on a kink that it usually misses."""
    gaps = sorted({sp.Abs(gap) for candidate in candidates for gap in candidate.gaps}, key=sp.default_sort_key)
    return finding and replace(finding, boundary=replace(finding.boundary, requirements=tuple(gaps)))


def _finding(candidate: Candidate, name: str) -> Finding | None:
    if (tangent := candidate.tangent) is None:
        return None
    of_loss, of_penalty = ([slopes for _, slopes in side] for side in (tangent.samples, tangent.weights))
    if all(slopes.holds_zero for slopes in (*of_loss, *of_penalty)):
        if (cones := _among_minimisers(candidate, tangent)) is None:
            return None
        is_held = _holds_the_intercept(cones) if cones.has_bias else sp.S.One
        boundary = _never_unless(cones.boundary(name, is_threshold=True), is_held)
        return Finding(candidate, boundary, is_always_optimal=True)
    if all(slopes.is_point for slopes in of_loss):
        return None
    is_cone = all(slopes.is_cone for slopes in of_loss)
    if is_cone and not any(map(_widens, of_penalty)):  # the penalty's slopes only hurt, and count for nothing
        if not (candidate.is_truth or all(slopes.holds_zero for slopes in of_penalty)):
            return None  # they may offset the labels' pull on the weights
        tangent = replace(tangent, weights=[(case, slopes.directions) for case, slopes in tangent.weights])
    is_threshold = is_cone or (candidate.is_truth and all(slopes.is_cone for slopes in of_penalty))
    boundary = tangent.boundary(name, is_threshold)
    if tangent.has_bias:
        boundary = _never_unless(boundary, _holds_the_intercept(tangent))
    return Finding(candidate, boundary)


def _widens(slopes: Span) -> bool:
    """Whether scaling it up takes in more of a standard normal."""
    lower, upper = (sp.S.Zero if end.is_infinite else end for end in slopes)
    return not slopes.is_point and not is_nonnegative(lower - upper)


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


def _with_intercept_on_a_kink(candidates: list[Candidate], name: str) -> Finding | None:
    """Which kink holds it may depend on the parameters, so each counts with its indicator."""
    found = [(c, c.tangent, _holds_the_intercept(c.tangent)) for c in candidates if c.tangent]
    found = [each for each in found if each[2] != 0]
    is_least = any(all(slopes.holds_zero for _, slopes in own.samples) for _, own, _ in found)
    if len(found) == 1 and (found[0][2] == 1 or is_least):
        return _finding(found[0][0], name)
    if is_least or not found or any(end.is_infinite for _, own, _ in found for _, x in own.samples for end in x):
        return None
    first, samples = found[0][1], []
    for place, entry in enumerate(first.potential.inputs):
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
