"""A theorem's system of equations in the grammar of model files, so that it can be saved, read back and solved.

The system is the fixed-point equations for the high-dimensional limit of an estimator that minimises
Σ loss(t_i) + Σ penalty(w_j), where t_i is a sample's margin or residual and w_j a weight. `show --theorem` prints it,
and in this form a reader can solve or change the very equations that were printed. In the limit, a fitted t is the
proximal map (prox) of the loss at a random input, and a fitted w that of the penalty. The equations consist of means
over those two laws: over the samples and over the weights.

"Typed" means written as a user would type it into such a file. A model file can express means E[...] over two standard
normals G and H, and proximal maps. `spelled_out` rewrites an estimator's means over samples and over weights in those
terms. `in_closed_form` writes a model's own equations, whose means are already worked out. Each gives None if the
grammar cannot express the system.

For example, the LASSO's true weight w0 is G with the probability ε and otherwise 0. Its mean of (w - w0)² over the
weights becomes ε·E[(w - G)²] + (1 - ε)·E[w1²], and the file defines w and w1 as the prox in each of the two cases.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, LATENT, NORM, NORM_SLOPE, SLOPE
from derive.calculus.families import Drawn
from derive.calculus.laws import HIDDEN, OTHER_HIDDEN
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.integral import GaussianIntegral
from derive.formulas.printing import to_text
from derive.formulas.quick import length
from derive.formulas.special import JUMPING
from derive.formulas.trees import put_in
from derive.limits.potential import Potential
from derive.model import Model, Scope, Variable, equation, substitute
from derive.problems import symbols as s
from derive.problems.notation import Expectation, FreshMean, ProxOf, SampleMean, WeightMean
from derive.theorems.system import SmallestSystem, with_functions

# In operations. If an output is this long, the outputs' repeated parts are given names.
_LONG_OUTPUT = 300


class TypedSystem(NamedTuple):
    """The tables of a model file. `unknowns` has each unknown's domain, and `starts` has first guesses by name."""

    unknowns: Mapping[Symbol, sp.Interval]
    equations: tuple[sp.Eq, ...]
    outputs: Mapping[str, Expr]
    definitions: Mapping[Symbol, Expr] = {}
    starts: Mapping[str, Expr] = {}

    def as_file(self, title: str, parameters: Iterable[Variable]) -> str:
        """The text of the model file, in TOML."""
        tables = {
            "equations": {f"equation{number}": _quoted(stated) for number, stated in enumerate(self.equations, 1)},
            "unknowns": {unknown.name: _quoted(domain) for unknown, domain in self.unknowns.items()},
            "parameters": {parameter.name: _declared(parameter) for parameter in parameters},
            "definitions": {name.name: _quoted(value) for name, value in self.definitions.items()},
            "start": {name: _quoted(value) for name, value in self.starts.items()},
            "outputs": {name: _quoted(x) for name, x in self.outputs.items() if name not in map(str, self.unknowns)},
        }
        lines = [f"title = {json.dumps(title, ensure_ascii=False)}"]
        for name, table in tables.items():
            if table:
                lines += ["", f"[{name}]", *(f"{key} = {entry}" for key, entry in table.items())]
        return "\n".join(lines) + "\n"


def _quoted(formula: Basic) -> str:
    return json.dumps(to_text(formula))


def _declared(parameter: Variable) -> str:
    """A parameter's entry in the file: its domain, or an inline table if there is more to say."""
    domain = _quoted(parameter.domain)
    keys = []
    if parameter.default is not None:
        keys.append(f"default = {_quoted(parameter.default)}")
    if parameter.integer:
        keys.append("integer = true")
    if not keys:
        return domain
    return f"{{ domain = {domain}, {', '.join(keys)} }}"


def in_closed_form(model: Model, values: Mapping[Symbol, Expr], fresh: Callable[[str], str]) -> TypedSystem | None:
    """The model's own equations and outputs, where some parameters have `values`. `fresh` gives unused names."""
    equations = tuple(equation(*map(_as_means, substitute(x, values).args)) for x in model.equations.values())
    outputs = {name: _as_means(put_in(x, values)) for name, x in model.outputs.items() if x is not sp.nan}
    # A file cannot state the `requirements`, the inequalities that choose among several roots. With the scope
    # OPTIMUM the root is known to be unique, so there is nothing to choose.
    picks_a_root = model.requirements and model.scope is not Scope.OPTIMUM
    if picks_a_root or sp.Tuple(*equations, *outputs.values()).has(GaussianIntegral):
        return None
    domains = {unknown.symbol: unknown.domain for unknown in model.unknowns}
    if model.phases and not model.unknowns and model.experiment is not None:
        # A file has no phases, so an explicit formula would give a number even outside its own phase. To prevent that,
        # each formula that must be positive is equated to a new positive unknown. Outside the phase the file then has
        # no solution.
        needs = [_as_means(put_in(need, values)) for need in model.requirements if not need.has(*JUMPING)]
        if not needs:
            return None
        guards = {Symbol(fresh("positive"), positive=True): need for need in needs}
        domains |= dict.fromkeys(guards, POSITIVE)
        equations = tuple(equation(name, need) for name, need in guards.items())
    starts = {name: put_in(value, values) for name, value in model.start.items() if name in map(str, domains)}
    return _with_repeats_named(TypedSystem(domains, equations, outputs, starts=starts), fresh)


def _as_means(formula: Expr) -> Expr:
    """The formula with E[...] for each integral against the standard normal density over the whole line."""
    plain = (
        call
        for call in formula.atoms(GaussianIntegral)
        if call.args[1:] == (call.variable, 1, call.variable, -sp.oo, sp.oo) and not call.is_over_list
    )
    return formula.xreplace({call: Expectation(call.args[0].xreplace({call.variable: s.G})) for call in plain})


def _with_repeats_named(system: TypedSystem, fresh: Callable[[str], str]) -> TypedSystem:
    """The system with a definition for each part that its outputs repeat, if an output is too long to read."""
    if max(map(length, system.outputs.values()), default=0) < _LONG_OUTPUT:
        return system
    names = (Symbol(fresh("c"), real=True) for _ in count())
    definitions, outputs = sp.cse(list(system.outputs.values()), names, order="none", ignore=[s.G])
    return system._replace(outputs=dict(zip(system.outputs, outputs, strict=True)), definitions=dict(definitions))


def spelled_out(system: SmallestSystem, potential: Potential, fresh: Callable[[str], str]) -> TypedSystem | None:
    """The system with each mean as a sum over the components of its laws, in G and H alone.

    A law is a mixture, such as of two classes or of zero and nonzero weights. The grammar has no derivative of a prox,
    so Stein's identity E f'(G) = E G·f(G) gives the mean slopes.

    `potential` supplies the loss, the penalty and the laws. `system.at` rewrites a formula in the system's unknowns.
    In a mean, `SLOPE` and `CURVATURE` are the first two derivatives of the loss's Moreau envelope, `NORM_SLOPE` is its
    derivative in the weights' norm, `GAIN` is the prox's derivative, and `LATENT` is a normal that becomes H.
    """
    setting = potential.setting
    data = potential.setting.data
    at = system.at
    z = Symbol(fresh("z"), real=True)
    if data.covariates.null:  # the weights of features with no variance come through no prox
        return None
    names: dict[Expr, Symbol] = {}

    def named(letter: str, value: Expr) -> Symbol:
        if value not in names:
            names[value] = Symbol(fresh(letter), real=True)
        return names[value]

    def over_samples(mean: Expr) -> Iterator[Expr]:
        """What is averaged for each group of samples. The prox has the input x and the result t.

        x is centre + load·H + deviation·G. The deviation joins the `variance` that the fit adds and the sample's `own`
        noise. A fresh (test) sample is not fitted, so its t is x itself.
        """
        for group, centre, load, own, variance, _ in potential.inputs:
            # An unknown that was eliminated from the system stands here as a mean over the weights, to be spelled too.
            deviation = spelled(at(sp.sqrt(variance + own**2)))
            step = spelled(system.loss_input.step)
            x = t = named("x", spelled(at(centre)) + spelled(at(load)) * s.H + deviation * s.G)
            typed = setting.loss_weight * setting.loss_at(setting.response_of(group))
            loss = at(typed)
            is_smooth = not any(f.joints for f in setting.convex_losses.values())
            if isinstance(mean, SampleMean):
                t = named("t", ProxOf(loss.xreplace({s.t: z}), z, x, step))
            known = {s.t: t, SLOPE: (x - t) / step, CURVATURE: s.G * (x - t) / (step * deviation), LATENT: s.H}
            known[NORM_SLOPE] = at(typed.diff(NORM)).xreplace({s.t: t}) if is_smooth else sp.nan
            yield at(group.weight * mean.args[0].xreplace(group.values)).xreplace(known)

    def over_weights(mean: Expr) -> Iterator[Expr]:
        """What is averaged for each component of the law of the true weights and the eigenvalues."""
        for share, drawn, *eigenvalues in data.covariates.cases(s.G):
            values = {name: at(value) for each in eigenvalues for name, value in each.items()}
            values |= {s.shape: at(drawn), s.w0: at(data.signal_scale * drawn)}
            point, step = system.penalty_input
            point, step, spread = (spelled(part).xreplace(values) for part in (point, step, point.diff(s.H)))
            w = named("w", ProxOf(system.penalty.xreplace({s.w: z}), z, point, step))
            yield at(share) * mean.args[0].xreplace({**values, s.w: w, GAIN: s.H * w / spread})

    def averaged(body: Expr) -> Expr:
        constant, rest = body.as_independent(s.G, s.H, *names.values(), as_Add=False)
        return body if rest.is_Number else constant * Expectation(rest)

    def spelled(formula: Expr) -> Expr:
        formula = with_functions(formula, at(setting.loss_weight * setting.loss), at(setting.penalty))
        means = sorted(formula.atoms(SampleMean, WeightMean, FreshMean), key=str)
        cases = {}
        for mean in means:
            components = over_weights if isinstance(mean, WeightMean) else over_samples
            cases[mean] = list(components(mean))
        return formula.xreplace({mean: sp.Add(*map(averaged, bodies)) for mean, bodies in cases.items()})

    equations = tuple(equation(*map(spelled, stated.args)) for stated in system.equations)
    outputs = {name: spelled(value) for name, value in system.outputs.items()}
    # The grammar has no way to write these, so the system cannot be saved if any is left.
    untyped = (HIDDEN, OTHER_HIDDEN, Drawn, GaussianIntegral, sp.nan, LATENT, s.own_normal, s.y)
    if sp.Tuple(*equations, *outputs.values(), *names).has(*untyped, SampleMean, WeightMean, FreshMean):
        return None
    domains = {unknown: POSITIVE if unknown.is_positive else REAL for unknown in system.unknowns}
    return TypedSystem(domains, equations, outputs, {name: value for value, name in names.items()})
