"""Decides whether an estimator's outputs at a parameter's value 0 are also their limits as the parameter falls to 0.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a sample's margin or residual and w_j is a weight.
Its outputs, such as the test error, are high-dimensional limits of means over the training samples (`SampleMean`), the
test samples (`FreshMean`) or the weights (`WeightMean`). A user asks for their limit in a parameter by writing, say,
`lambda=0+`. The engine then derives the model again with 0 in place of the parameter, which is right only for an output
that is continuous there.

Take least squares with more samples than features, as the deviation of a normal noise falls to 0. The residuals t all
tend to 0. The proportion of positive ones, E[step(t)], stays at 1/2, although it is 0 for residuals that are exactly 0.
Such an output must be reported as undefined in the limit, and not with its value at 0.

A mean can fail to converge in two ways. Its integrand may jump at a value where the limiting law of t or w has an atom
(a point mass), as above. Or it may not be uniformly integrable, because of a pole or a heavy tail. The tests here are
cautious, and answer two questions:

1. Is the problem itself continuous in the parameter? `why_not_continuous` gives a reason if it may not be.
2. Is each output continuous? `limit_of` collects the facts, and two functions replace each doubtful output by nan,
   which means undefined. `at_a_regular_fit` serves where the fit at 0 is a root of the fixed-point equations, and
   `at_an_exact_fit` where it is the true weights or zero weights.

Below, "on the way" means at small positive values of the parameter. The data's laws are mixtures, and a `share` is a
component's mixing weight. Features with no variance are `null`, and the others `seen`. The *gap* of a jump is the
formula whose sign it tests, such as x for step(x). Jumps are sought in each formula as the user typed it, a syntax tree
(`Term`), because SymPy would replace step(a) by 1 as soon as a is declared positive.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import Drawn
from derive.calculus.heavy_tails import tail_of
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.slopes import LINE, domain_of, minimisers_of
from derive.formulas.integral import is_unbounded
from derive.formulas.special import JUMPING, expm1
from derive.formulas.trees import put_in
from derive.limits.potential import potential_of
from derive.model import Model
from derive.model.rewriting import requirements_of
from derive.problems import symbols as s
from derive.problems.covariates import Case
from derive.problems.linear import as_linear
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.problems.setting import Experiment, Outputs, Setting
from derive.terms.algebra import simplify
from derive.terms.functions import JUMPS
from derive.terms.term import RELATIONS, ZERO, Term, minus, symbol

# A jump at one value of these variables does no harm. Either that value has probability 0, or it is a breakpoint of a
# convex function, which is continuous there. u is the true linear predictor, and `score` is the fitted one.
_SPREAD_OUT = {"t", "w", "u", "score"}
_MEANS = (SampleMean, FreshMean, WeightMean)
_RANDOM = (s.t, s.y, s.w, s.w0)  # y is the response, and w0 a true weight


class Limit(NamedTuple):
    """A parameter that falls to 0, and what the model for its positive values shows about that limit.

    Attributes:
        name: The parameter.
        is_of_the_penalty: Whether it only multiplies a part of the penalty.
        keeps_recovery: Whether an exact recovery of the true weights at 0 is the limit of the fits on the way.
        known: The outputs whose limits are not to be read from the model at 0. Each has ±∞ if it is infinite on the
            way, and nan if a jump or a heavy tail leaves its limit open.
        unsafe_means: The kinds of mean that run over a heavy tail whose law moves with the parameter.
        null_weight: The weight that the penalty gives to a feature with no variance, all the way.
        moves_atoms: Whether an atom of the fitted weights or samples may move with the parameter.
    """

    name: str
    is_of_the_penalty: bool
    keeps_recovery: bool
    known: Mapping[str, Expr]
    unsafe_means: tuple[type, ...]
    null_weight: Expr | None
    moves_atoms: bool


def limit_of(model: Model, setting: Setting, parameter: Symbol) -> Limit:
    """Collect the facts that decide which outputs are continuous at 0.

    The `model` and the `setting` are those for positive values of the parameter.
    """
    is_factor = is_penalty_factor(setting, parameter)
    has_null_features = bool(setting.data.covariates.null)
    null_weight = None
    if is_factor and has_null_features:
        null_weight = setting.null_weight
    if null_weight is not None and null_weight.has(parameter):
        null_weight = None
    known = dict.fromkeys(_outputs_with_open_limits(model, setting, parameter), sp.nan)
    known |= _outputs_known_on_the_way(model, parameter)
    unsafe_means = _means_over_moving_tails(setting, parameter)
    # A factor of the penalty leaves each kink where it is, but may move the penalty's minimiser.
    moves_atoms = not is_factor or (has_null_features and null_weight is None)
    keeps_recovery = _keeps_recovery(model, setting, parameter)
    return Limit(parameter.name, is_factor, keeps_recovery, known, unsafe_means, null_weight, moves_atoms)


def is_penalty_factor(setting: Setting, weight: Symbol) -> bool:
    """Whether a parameter multiplies a part of the penalty, and does nothing else."""
    _, scaled = setting.penalty.as_independent(weight, as_Add=True)
    others = sp.Tuple(setting.loss, setting.outer, *setting.data.laws(), *setting.definitions.values())
    others += tuple(group.weight for group in setting.data.groups())  # a teacher's link is not among the laws
    is_a_factor = scaled.has(weight) and not sp.expand(scaled / weight).has(weight)
    return is_a_factor and not others.has(weight)


def _keeps_recovery(model: Model, setting: Setting, parameter: Symbol) -> bool:
    """Whether the fits on the way tend to the true weights wherever the fit at 0 recovers them exactly.

    The parameter may only perturb the noise, or the mixing weights in the law of the true weights. Then either of two
    conditions is enough:

    - The loss is finite everywhere and has one minimiser, so no constraint can fail and no flat piece leaves many fits.
    - The noise does not change, and the model has a threshold of recovery, which a small mixing weight moves little.
    """
    if setting.is_in_score:  # the loss is no function of the residual
        return False
    # The argument needs a linear regression, with one loss and one covariance for all samples (`is_plain`).
    linear = as_linear(setting.data)
    if linear is None or not setting.is_plain:
        return False
    fixed = [setting.loss, setting.penalty, linear.unobserved, *setting.definitions.values()]
    for block in linear.covariates.blocks:
        fixed += [block.share, *block.signal.families, *(law.as_expression() for law in block.covariances)]
    if sp.Tuple(*fixed).has(parameter):
        return False
    least = minimisers_of(setting.convex_loss)
    if domain_of(setting.convex_loss) == LINE and least is not None and least.is_point:
        return True
    has_threshold = any(phase.name == "recovered" for phase in model.phases)
    # A model's `doubt` says why its phases may be incomplete, and its requirements exclude some parameter values.
    is_general = not model.doubt and not requirements_of(model)
    return has_threshold and is_general and not linear.noise.as_expression().has(parameter)


def scales_a_constraint(setting: Setting, weight: Symbol) -> bool:
    """Whether a parameter multiplies a constraint, which stays infinite where it fails however small the factor is."""
    for product in sp.Tuple(setting.loss, setting.penalty).atoms(sp.Mul):
        if product.has(sp.oo) and any(factor.has(weight) and not factor.has(sp.oo) for factor in product.args):
            return True
    return False


def why_not_continuous(model: Model, setting: Setting, parameter: Symbol) -> str | None:
    """What may make the problem at the value 0 differ from the limit of the problems; None if nothing does.

    A mixture's component disappears at 0 if its mixing weight does. But its effect need not vanish, if at the same time
    its tail grows heavier or its features' variance falls to 0.
    """
    if setting.has_steep_penalty:
        return "the penalty has an infinite slope at an end of its domain"
    if _jumps_at_zero(model, parameter):
        return f"the model may jump at {parameter} = 0"
    shares_and_tails = [(entry.group.weight, entry.tail) for entry in potential_of(setting).inputs]
    for case in setting.data.covariates.seen:
        shares_and_tails.append((case.share, tail_of(case.shape)))
        if _may_vanish(case.share, parameter) and _variance_may_vanish(case, parameter):
            return "a vanishing share of the features has a vanishing variance, and may still count"
    for share, tail in shares_and_tails:
        if tail is not None and tail.family.has(parameter) and _may_vanish(share, parameter):
            return "a vanishing share of a law has an ever heavier tail, and may still count"
    return None


def _jumps_at_zero(model: Model, parameter: Symbol) -> bool:
    """Whether the typed loss, penalty or data have a jump that the parameter's value 0 may lie on."""
    name = symbol(parameter.name)
    for term in model.typed.conditions:
        for gap in tested_gaps(term, name):
            if not _is_spread_out(simplify(gap, {name: ZERO})):
                return True
    return False


def _variance_may_vanish(case: Case, parameter: Symbol) -> bool:
    """Whether the least eigenvalue of some features may fall to 0 with the parameter."""
    for eigenvalue in case.spectrum:
        least = eigenvalue.xreplace({drawn: drawn.family.least for drawn in eigenvalue.atoms(Drawn)})
        if _may_vanish(least, parameter):
            return True
    return False


def _is_spread_out(gap: Term) -> bool:
    """Whether the gap that a jump tests is random with no atom, so that the jump at gap = 0 does no harm.

    A function of the true score u with a flat piece, such as max(0, u), does have an atom.
    """
    if gap.op == "abs":
        return _is_spread_out(gap.args[0])
    names = _SPREAD_OUT & {name.value for name in gap.symbols if name.op == "random"}
    switches = gap.find("if", "abs", "max", "min", *JUMPS)
    may_be_flat = "u" in names and any(name.value == "u" for switch in switches for name in switch.symbols)
    return bool(names) and not may_be_flat


def _may_vanish(size: Expr, parameter: Symbol) -> bool:
    """Whether a formula depends on the parameter, and is not shown to be positive where that is 0."""
    return bool(size.has(parameter)) and known_sign(put_in(size, {parameter: sp.S.Zero})) != 1


def tested_gaps(term: Term, name: Term) -> Iterator[Term]:
    """The gaps in a typed formula that depend on `name`. The gap of step(x) is x, and the gap of a < b is a - b."""
    if name not in term.symbols:
        return
    if term.op in JUMPS:
        yield term.args[0]
    elif term.op in RELATIONS:
        yield minus(*term.args)
    for argument in _typed_arguments(term):
        yield from tested_gaps(argument, name)


def _typed_arguments(term: Term) -> tuple[Term, ...]:
    """The arguments of a `Term` that the user wrote.

    A mean E[body] is stored as given(closed form, body, further conditions), and the user wrote only the body.
    """
    return term.args[1:2] if term.op == "given" else term.args


def _outputs_known_on_the_way(model: Model, parameter: Symbol) -> Iterator[tuple[str, Expr]]:
    """The outputs whose limits do not come from the model at 0, each with ±∞ if it is infinite and otherwise nan."""
    typed = {name: term for (name, _), term in model.typed.formulas.items()}
    unbounded = {name for name, formula in {**model.means, **model.outputs}.items() if is_unbounded(formula)}
    for name, formula in model.outputs.items():
        term = typed.get(name, ZERO)
        # A finite output may hide an infinite mean, as min(1, E[t^4]) does.
        needs_unbounded = name in unbounded or any(part.value in unbounded for part in term.symbols)
        infinite = [part for part in sp.Add.make_args(formula) if part in (sp.oo, -sp.oo)]
        if infinite:
            yield name, infinite[0]
        elif needs_unbounded or may_jump(term, symbol(parameter.name)):
            yield name, sp.nan


def _outputs_with_open_limits(model: Model, setting: Setting, parameter: Symbol) -> Iterator[str]:
    """The names of the outputs that may be discontinuous even at a regular fit.

    There are two kinds. The first has a jump in an unknown of the equations, as step(1 - m) has in the unknown m. The
    second has a steep mean, such as E[1/t] (see `has_steep_mean`), while the parameter is in the output or in the
    data's laws. Such a mean can be infinite under a component of vanishing probability, and can outweigh a vanishing
    factor.
    """
    assert isinstance(model.experiment, Experiment)
    moves_laws = sp.Tuple(*setting.data.laws()).has(parameter)
    for name, formula in model.experiment.outputs.items():
        is_exposed = moves_laws or formula.has(parameter)
        if _jumps_with_the_fit(formula, setting) or (is_exposed and has_steep_mean(formula, (*_RANDOM, s.Lambda))):
            yield name


def _jumps_with_the_fit(formula: Expr, setting: Setting) -> bool:
    """Whether a jump tests an unknown or a mean, as step(1 - m) does. The fit at 0 may lie exactly on it."""
    steady = {*_RANDOM, s.Lambda, s.in_class1, s.in_class0, *(each.symbol for each in setting.parameters)}
    for jump in formula.atoms(*JUMPING):
        if isinstance(jump, sp.Piecewise):
            tests = [condition for _, condition in jump.args]
        else:
            tests = jump.args
        if any(test.has(*_MEANS) or test.free_symbols - steady for test in tests):
            return True
    return False


def has_steep_mean(formula: Expr, variables: tuple[Symbol, ...] = _RANDOM) -> bool:
    """Whether an output has a mean of something that may have a pole, fail to be real, or outgrow every power.

    Such a mean can be infinite or missing under laws arbitrarily close to one under which it is finite.
    """
    for mean in formula.atoms(*_MEANS):
        parts = mean.args[0].atoms(sp.Pow, sp.Function)
        if any(_is_steep(part, variables) for part in parts if part.has(*variables)):
            return True
    return False


def _is_steep(part: Expr, variables: tuple[Symbol, ...]) -> bool:
    """Whether a power or a function of the random `variables` may have a pole, be complex, or outgrow every power."""
    inner = part.args[0]
    if isinstance(part, (sp.exp, expm1)):
        return not is_nonnegative(-inner)
    if isinstance(part, sp.Pow):
        if part.exp.free_symbols:
            return True
        if part.exp > 0:
            return not (part.exp.is_Integer or is_nonnegative(inner))
    if isinstance(part, (sp.Pow, sp.log)):
        constant, rest = inner.as_independent(*variables, as_Add=True)
        return not (known_sign(constant) == 1 and is_nonnegative(rest))
    return isinstance(part, (sp.cosh, sp.sinh, sp.gamma, sp.factorial))


def may_jump(term: Term, name: Term) -> bool:
    """Whether a user's output may be discontinuous in a parameter. Powers can be, as 0^a and a/(a + 0) are."""
    if name not in term.symbols:
        return False
    if term.op in (*JUMPS, *RELATIONS):
        return True
    if term.op == "power":
        base, typed_exponent = term.args
        exponent = simplify(typed_exponent)
        is_random = any(part.op == "random" for part in base.symbols)
        if name in exponent.symbols and base.symbols:
            return True
        if is_random and not (exponent.op == "number" and exponent.value > 0):
            return True
    return any(may_jump(argument, name) for argument in _typed_arguments(term))


def _means_over_moving_tails(setting: Setting, parameter: Symbol) -> tuple[type, ...]:
    """The kinds of mean that run over a heavy tail, if the laws of the data depend on the parameter."""
    if not sp.Tuple(*setting.data.laws()).has(parameter):
        return ()
    kinds: list[type] = []
    if any(entry.tail is not None for entry in potential_of(setting).inputs):
        kinds += [SampleMean, FreshMean]
    if setting.data.covariates.has_heavy_tails:
        kinds.append(WeightMean)
    return tuple(kinds)


def at_a_regular_fit(outputs: Outputs, limit: Limit) -> Outputs:
    """Keep each output whose value at a root of the equations is its limit, and make the others undefined.

    An output in `limit.known` gets the value given there. If no atom of the fit moves, even a mean that jumps is
    continuous, and is kept. A jump inside a mean over the test samples does no harm either way.
    """
    if limit.moves_atoms:
        outputs = _without_jumps(outputs, spared=(FreshMean,), unsafe=limit.unsafe_means)
    formulas = {name: limit.known.get(name, formula) for name, formula in outputs.formulas.items()}
    terms = {name: term for name, term in outputs.terms.items() if name not in limit.known}
    return outputs._replace(formulas=formulas, terms=terms)


def at_an_exact_fit(outputs: Outputs) -> Outputs:
    """Keep each output whose value at the true or zero weights is its limit, and make the others undefined."""
    return _without_jumps(outputs, spared=(), unsafe=())


def _without_jumps(outputs: Outputs, spared: tuple[type, ...], unsafe: tuple[type, ...]) -> Outputs:
    """The outputs, with nan for each that is infinite, has a steep mean, or has a jump.

    The fit at 0 may have an atom on a jump. It may also have lighter tails than the fits on the way, so an output that
    is infinite for them need not be infinite for it.

    Args:
        outputs: The outputs, as means that are not yet worked out.
        spared: The kinds of mean inside which a jump does no harm.
        unsafe: The kinds of mean that make an output undefined, with or without a jump.
    """

    def kept(formula: Expr) -> Expr:
        if formula in (sp.oo, -sp.oo) or formula.has(*unsafe) or has_steep_mean(formula):
            return sp.nan
        spared_means = formula.atoms(*spared) if spared else ()
        masked = formula.xreplace(dict.fromkeys(spared_means, sp.Dummy(positive=True)))
        return sp.nan if masked.has(*JUMPING) else formula

    formulas = {name: kept(formula) for name, formula in outputs.formulas.items()}
    means = {name: kept(formula) for name, formula in outputs.means.items()}
    return outputs._replace(formulas=formulas, means=means)
