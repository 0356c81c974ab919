"""Whether the answer at a parameter's value 0 is also its limit from above.

That needs the problem itself to be continuous in the parameter, and then each output to be continuous in the fit.
The checks read the formulas as they were typed, because SymPy takes step(a) for 1 as soon as a is positive.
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
from derive.problems.linear import as_linear
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.problems.setting import Experiment, Outputs, Setting
from derive.terms.algebra import simplify
from derive.terms.functions import JUMPS
from derive.terms.term import RELATIONS, ZERO, Term, minus, symbol

# A jump at a point of one of these is met with chance 0, or is a joint of a convex function, which is continuous.
_SPREAD_OUT = {"t", "w", "u", "score"}
_MEANS = (SampleMean, FreshMean, WeightMean)
_RANDOM = (s.t, s.y, s.w, s.w0)


class Limit(NamedTuple):
    """A parameter that falls to 0, and what the model for its positive values shows about that limit.

    Attributes:
        name: The parameter.
        is_of_the_penalty: Whether it only multiplies a part of the penalty.
        keeps_recovery: Whether an exact recovery at 0 is the limit of the fits on the way.
        known: The outputs that are infinite on the way, or nan where a jump or a tail leaves their limit open.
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
    """`model` and `setting` are those for positive values of the parameter."""
    is_factor = is_penalty_factor(setting, parameter)
    null_weight = setting.null_weight if is_factor and setting.data.covariates.null else None
    if null_weight is not None and null_weight.has(parameter):
        null_weight = None
    known = dict.fromkeys(_outputs_with_open_limits(model, setting, parameter), sp.nan)
    known |= _outputs_known_on_the_way(model, parameter)
    unsafe_means = _means_over_moving_tails(setting, parameter)
    # A factor of the penalty leaves each kink where it is, but may move the penalty's minimiser.
    moves_atoms = not is_factor or (bool(setting.data.covariates.null) and null_weight is None)
    keeps_recovery = _keeps_recovery(model, setting, parameter)
    return Limit(parameter.name, is_factor, keeps_recovery, known, unsafe_means, null_weight, moves_atoms)


def is_penalty_factor(setting: Setting, weight: Symbol) -> bool:
    """Whether a parameter multiplies a part of the penalty, and does nothing else."""
    scaled = setting.penalty.as_independent(weight, as_Add=True)[1]
    others = sp.Tuple(setting.loss, setting.outer, *setting.data.laws(), *setting.definitions.values())
    others += tuple(group.weight for group in setting.data.groups())  # a teacher's link is not among the laws
    return scaled.has(weight) and not (sp.expand(scaled / weight).has(weight) or others.has(weight))


def _keeps_recovery(model: Model, setting: Setting, parameter: Symbol) -> bool:
    """Whether the parameter only adds a little noise, or a small share of other true weights.

    Exact recovery is stable under either if no constraint on the samples can fail, and no flat piece of the loss leaves
    many fits. A small share also moves a threshold of recovery only a little, whatever the loss is.
    """
    linear = None if setting.is_in_score else as_linear(setting.data)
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
    is_general = not model.doubt and not requirements_of(model)
    return has_threshold and is_general and not linear.noise.as_expression().has(parameter)


def scales_a_constraint(setting: Setting, weight: Symbol) -> bool:
    """Whether a parameter is a factor of something infinite, which stays so however small the factor is."""
    products = (each for each in sp.Tuple(setting.loss, setting.penalty).atoms(sp.Mul) if each.has(sp.oo))
    return any(factor.has(weight) and not factor.has(sp.oo) for each in products for factor in each.args)


def why_not_continuous(model: Model, setting: Setting, parameter: Symbol) -> str | None:
    """What may make the problem at the value 0 differ from the limit of the problems; None if nothing does."""
    if setting.has_steep_penalty:
        return "the penalty has an infinite slope at an end of its domain"
    for tested in (gap for term in model.typed.conditions for gap in tested_gaps(term, symbol(parameter.name))):
        remaining = simplify(tested, {symbol(parameter.name): ZERO})
        if not _is_spread_out(remaining):
            return f"the model may jump at {parameter} = 0"
    at_zero = {parameter: sp.S.Zero}
    tails = [(entry.group.weight, entry.tail) for entry in potential_of(setting).inputs]
    for case in setting.data.covariates.seen:
        tails.append((case.share, tail_of(case.shape)))
        if _may_vanish(case.share, parameter):
            least = (value.xreplace({x: x.family.least for x in value.atoms(Drawn)}) for value in case.spectrum)
            if any(value.has(parameter) and known_sign(put_in(value, at_zero)) != 1 for value in least):
                return "a vanishing share of the features has a vanishing variance, and may still count"
    if any(tail is not None and tail.family.has(parameter) and _may_vanish(share, parameter) for share, tail in tails):
        return "a vanishing share of a law has an ever heavier tail, and may still count"
    return None


def _is_spread_out(gap: Term) -> bool:
    """Whether a jump where the gap is 0 does no harm. A flat piece in the true score, as of max(0, u), has an atom."""
    if gap.op == "abs":
        return _is_spread_out(gap.args[0])
    names = _SPREAD_OUT & {name.value for name in gap.symbols if name.op == "random"}
    switches = gap.find("if", "abs", "max", "min", *JUMPS)
    may_be_flat = "u" in names and any(name.value == "u" for switch in switches for name in switch.symbols)
    return bool(names) and not may_be_flat


def _may_vanish(share: Expr, parameter: Symbol) -> bool:
    return bool(share.has(parameter)) and known_sign(put_in(share, {parameter: sp.S.Zero})) != 1


def tested_gaps(term: Term, name: Term) -> Iterator[Term]:
    """What each jump or comparison in a typed formula tests, where that holds a given name."""
    if name not in term.symbols:
        return
    if term.op in JUMPS:
        yield term.args[0]
    elif term.op in RELATIONS:
        yield minus(*term.args)
    for argument in _typed_arguments(term):
        yield from tested_gaps(argument, name)


def _typed_arguments(term: Term) -> tuple[Term, ...]:
    """Only the second argument of `given` was typed. The others were derived from it."""
    return term.args[1:2] if term.op == "given" else term.args


def _outputs_known_on_the_way(model: Model, parameter: Symbol) -> Iterator[tuple[str, Expr]]:
    typed = {name: term for (name, _), term in model.typed.formulas.items()}
    unbounded = {name for name, formula in {**model.means, **model.outputs}.items() if is_unbounded(formula)}
    for name, formula in model.outputs.items():
        term = typed.get(name, ZERO)
        # A finite output may hide an infinite mean, as min(1, E[t^4]) does.
        needs_unbounded = name in unbounded or any(part.value in unbounded for part in term.symbols)
        if infinite := [part for part in sp.Add.make_args(formula) if part in (sp.oo, -sp.oo)]:
            yield name, infinite[0]
        elif needs_unbounded or may_jump(term, symbol(parameter.name)):
            yield name, sp.nan


def _outputs_with_open_limits(model: Model, setting: Setting, parameter: Symbol) -> Iterator[str]:
    """The outputs that may be discontinuous even at a regular fit.

    A steep mean can be infinite under a vanishing share of a law, and can outweigh a vanishing factor.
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
        tests = [condition for _, condition in jump.args] if isinstance(jump, sp.Piecewise) else jump.args
        if any(test.has(*_MEANS) or test.free_symbols - steady for test in tests):
            return True
    return False


def has_steep_mean(formula: Expr, variables: tuple[Symbol, ...] = _RANDOM) -> bool:
    """Whether an output has a mean of something that may have a pole, fail to be real, or outgrow every power.

    Such a mean can be infinite or missing under laws arbitrarily close to one under which it is finite.
    """
    parts = (part for mean in formula.atoms(*_MEANS) for part in mean.args[0].atoms(sp.Pow, sp.Function))
    return any(_is_steep(part, variables) for part in parts if part.has(*variables))


def _is_steep(part: Expr, variables: tuple[Symbol, ...]) -> bool:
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
    """Whether a typed output may be discontinuous in a parameter. Powers can be, as 0^a and a/(a + 0) are."""
    if name not in term.symbols:
        return False
    if term.op in (*JUMPS, *RELATIONS):
        return True
    if term.op == "power":
        base, exponent = term.args[0], simplify(term.args[1])
        is_random = any(part.op == "random" for part in base.symbols)
        if name in exponent.symbols and base.symbols:
            return True
        if is_random and not (exponent.op == "number" and exponent.value > 0):
            return True
    return any(may_jump(argument, name) for argument in _typed_arguments(term))


def _means_over_moving_tails(setting: Setting, parameter: Symbol) -> tuple[type, ...]:
    if not sp.Tuple(*setting.data.laws()).has(parameter):
        return ()
    kinds: list[type] = []
    if any(entry.tail is not None for entry in potential_of(setting).inputs):
        kinds += [SampleMean, FreshMean]
    if setting.data.covariates.has_heavy_tails:
        kinds.append(WeightMean)
    return tuple(kinds)


def at_a_regular_fit(outputs: Outputs, limit: Limit) -> Outputs:
    """The outputs whose values at a root of the equations are their limits. The others are undefined.

    Where no atom of the fit moves, even a mean that jumps is continuous.
    """
    if limit.moves_atoms:
        outputs = _without_jumps(outputs, spared=(FreshMean,), unsafe=limit.unsafe_means)
    formulas = {name: limit.known.get(name, formula) for name, formula in outputs.formulas.items()}
    terms = {name: term for name, term in outputs.terms.items() if name not in limit.known}
    return outputs._replace(formulas=formulas, terms=terms)


def at_an_exact_fit(outputs: Outputs) -> Outputs:
    """The outputs whose values at the true weights, or at zero weights, are their limits. The others are undefined."""
    return _without_jumps(outputs, spared=(), unsafe=())


def _without_jumps(outputs: Outputs, spared: tuple[type, ...], unsafe: tuple[type, ...]) -> Outputs:
    """The fit may have an atom on a jump, and lighter tails than the fits on the way.

    An infinite output is one of the fits on the way, and need not be of this.
    """

    def kept(formula: Expr) -> Expr:
        if formula in (sp.oo, -sp.oo) or formula.has(*unsafe) or has_steep_mean(formula):
            return sp.nan
        smooth = dict.fromkeys(formula.atoms(*spared) if spared else (), sp.Dummy(positive=True))
        return sp.nan if formula.xreplace(smooth).has(*JUMPING) else formula

    formulas = {name: kept(formula) for name, formula in outputs.formulas.items()}
    means = {name: kept(formula) for name, formula in outputs.means.items()}
    return outputs._replace(formulas=formulas, means=means)
