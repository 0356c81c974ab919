"""The collapsed phase and its boundary, as phases, steps and models."""

import sympy as sp
from sympy import Basic

from derive.cgmt.collapse import BY_SIZE, Collapse, a, c, major, major_label, minor
from derive.cgmt.setting import Experiment, Transition
from derive.cgmt.symbols import a_y, bias, delta, mu, pi1, q0, rho, xi
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.operators import Maximum, Minimum
from derive.model import Model, Phase, PhaseKind, Route, Scope, Step, Variable, equation, substitute

delta_c = sp.Symbol("delta_c", extended_positive=True)
mu_c = sp.Symbol("mu_c", nonnegative=True)

# The equations have no root at equal classes, so a path must not cross them.
_SAME_MAJORITY = (pi1, sp.S.Half + BY_SIZE[major_label] / 4)
_SHARES = tuple(equation(share, BY_SIZE[share]) for share in (major, minor))


def _by_size(formula: Basic) -> Basic:
    return substitute(formula, BY_SIZE)


def collapse_phases(at_zero: dict[str, sp.Expr]) -> tuple[Phase, ...]:
    outputs = {name: _by_size(value) for name, value in at_zero.items()}
    description = "the weights are exactly zero and every sample gets the majority's label"
    return (
        Phase("regular", PhaseKind.EQUATIONS, delta < delta_c, "the weights are not zero"),
        Phase("collapsed", PhaseKind.CLOSED_FORM, delta >= delta_c, description, outputs),
    )


def collapsed_step(at_zero: dict[str, sp.Expr]) -> Step:
    defined = {name: value for name, value in at_zero.items() if value is not sp.nan}
    shares = (equation(name, BY_SIZE[name]) for name in (minor, major_label) if sp.Tuple(*defined.values()).has(name))
    return Step(
        "collapsed", "The collapsed phase",
        (*(equation(sp.Symbol(name), value) for name, value in defined.items()), *shares),
        ("For ", delta >= delta_c, " the equations have no root: the weights are all zero, with ", bias,
         " on the kink of the loss. The other outputs are undefined."),
        ("The classes are unequal; otherwise ", delta_c, " is infinite."),
    )  # fmt: skip


def collapse_boundary(collapse: Collapse) -> Model:
    """The delta at which the objective's slope at q0 = 0 vanishes."""
    equations = {name: collapse.equations[name] for name in ("rho", "a", "c")}
    at_boundary = {delta: collapse.boundary}
    never = "the signal is too strong, or the classes too equal, for the weights ever to collapse"
    return Model(
        name="collapse-boundary",
        title="Collapse boundary",
        parameters=_data_parameters(collapse, delta),
        unknowns=(Variable(rho, sp.Interval.open(-1, 1)), Variable(a, REAL), Variable(c, POSITIVE)),
        equations={name: _by_size(substitute(e, at_boundary)) for name, e in equations.items()},
        outputs={delta_c.name: _by_size(collapse.boundary)},
        phases=(
            Phase("finite", PhaseKind.EQUATIONS, mu < mu_c, "enough samples make the weights collapse"),
            Phase("never", PhaseKind.CLOSED_FORM, mu >= mu_c, never, {delta_c.name: sp.oo}),
        ),
        boundaries={mu_c.name: _critical_signal(collapse)},
        steps=_boundary_steps(collapse, tuple(equations.values())),
        scope=Scope.OPTIMUM,
        route=Route((_SAME_MAJORITY, (mu, sp.S.Zero)), last=mu),
        experiment=Experiment(collapse.derivation.setting, {delta_c.name: delta}, Transition.COLLAPSE),
    )


def _data_parameters(collapse: Collapse, *without: sp.Symbol) -> tuple[Variable, ...]:
    used = collapse.slope.free_symbols | {p.symbol for p in collapse.derivation.setting.data.parameters}
    return tuple(p for p in collapse.derivation.setting.parameters if p.symbol in used - set(without))


def _critical_signal(collapse: Collapse) -> Model:
    # With equal shares the best `a` is infinite.
    balanced = {mu_c.name: collapse.critical_signal.xreplace({a: sp.oo})}
    return Model(
        name="critical-signal",
        title="Strongest signal at which the weights can collapse",
        parameters=_data_parameters(collapse, delta, mu),
        unknowns=(Variable(a, REAL),),
        equations={"a": _by_size(collapse.population_equation)},
        outputs={mu_c.name: _by_size(collapse.critical_signal)},
        phases=(
            Phase("unequal", PhaseKind.EQUATIONS, sp.Ne(pi1, sp.S.Half), "the classes are unequal"),
            Phase("equal", PhaseKind.CLOSED_FORM, sp.Eq(pi1, sp.S.Half), "the classes are equal", balanced),
        ),
        scope=Scope.OPTIMUM,
        route=Route((_SAME_MAJORITY,)),
    )


def _boundary_steps(collapse: Collapse, equations: tuple[sp.Eq, ...]) -> tuple[Step, ...]:
    at_boundary = {delta: delta_c}
    minority, rest = collapse.slope.as_independent(major, rho**2, as_Add=True)
    minority, spread = minority.as_independent(minor, as_Add=True)[::-1]
    slope = sp.factor_terms(minority) + sp.collect(sp.expand(2 * c * (rest + spread)), major * delta) / (2 * c)
    return (
        Step(
            "slope", "Slope at zero weights",
            (equation(Minimum(Maximum(slope.xreplace(at_boundary), c), rho, a), sp.S.Zero), *_SHARES),
            ("Let ", q0, " fall to 0 in the soft margin's objective with ", equation(c, collapse.jump / xi),
             " and the majority's ", equation(a_y, a), " fixed. The minority's ", a_y,
             " grows without bound, so its moments become polynomials. The problem is convex, so zero "
             "weights are optimal once the slope is no longer negative, which is for ", delta >= delta_c, "."),
            ("The classes are unequal, so that the best intercept for zero weights is on the kink.",),
        ),
        Step(
            "equations", "Fixed-point equations",
            (*(substitute(e, at_boundary) for e in equations), equation(delta_c, collapse.boundary)),
            ("These are the soft margin's equations in the same limit.",),
            ("The slope problem is convex-concave, so a root is the optimum.",),
        ),
        Step(
            "finite", "When the boundary is finite",
            (equation(mu_c, collapse.critical_signal), collapse.population_equation),
            ("With unlimited data ", c, " is 0 and ", rho, " is 1, and the slope per sample is ",
             sp.factor_terms(collapse.population_slope), ". Its minimum over ", a, " is positive exactly for ",
             mu < mu_c, ". Otherwise ", delta_c, " is infinite."),
            ("With equal classes ", equation(mu_c, sp.S.Zero), "."),
        ),
    )  # fmt: skip
