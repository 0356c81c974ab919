"""Typed means worked out, each with what it takes for the mean to exist.

A mean becomes `given(closed form, typed body, finite(mean of a probe), ...)`. The checker reads off the body what it
needs of the parameters and unknowns, and the probes stand for what it needs of the random quantities.
"""

from dataclasses import dataclass, field

from sympy import Expr

from derive.errors import InputError
from derive.formulas.stable import stabilize
from derive.formulas.trees import converter
from derive.modelfiles.names import Names, free_in, leaf
from derive.modelfiles.probes import Probe, growth_probes, is_random, probes_of, require_everywhere
from derive.modelfiles.proxes import mean_with_proxes, without_proxes
from derive.problems.notation import SampleMean, WeightMean
from derive.terms.parser import EXPECTATION
from derive.terms.term import ZERO, Term, symbol

_OVER_FIT = {SampleMean: {"t", "y", "score"}, WeightMean: {"w", "w0", "Lambda"}}


def _steps_as_cases(node: Term) -> Term:
    """In a mean, step(x)·y leaves out the points where x ≤ 0."""
    guards = [part for part in node.args if part.op == "step" and is_random(part)] if node.op == "multiply" else []
    return Term("if", Term("and", *(Term(">", *guard.args, ZERO) for guard in guards)), node, ZERO) if guards else node


@dataclass
class Means:
    """`over_fit` names the means over an estimator's samples and weights, which only its derivation can work out.

    `sources` collects the symbols of all that something has been derived from.
    """

    names: Names
    over_fit: dict[Expr, str] = field(default_factory=dict)
    sources: set[Term] = field(default_factory=set)

    def work_out(self, term: Term, of_fit: bool = False) -> Term:
        """With every E[...] replaced, the inner ones first. Only `of_fit` may they be over t, w and w0."""

        def worked_out(node: Term) -> Term:
            if node.op == "prox":
                return self._prox(node)
            return self._mean(*node.args, of_fit=of_fit) if node.op == EXPECTATION else node

        return term.rewritten(worked_out)

    def _prox(self, call: Term) -> Term:
        """It exists where its function and input do, and its step is positive. In a mean it is a random name."""
        function, variable, x, step = call.args
        if variable.args or variable not in function.symbols - x.symbols - step.symbols:
            raise InputError("in prox(F, z, x, s), z is a name that is in F and not in x or s")
        self.sources |= call.symbols
        require_everywhere(function, self.names.expressions[variable], self.names)
        formula, value = (
            without_proxes(self.names.expression(call, seal=True)),
            Term("random", value=f"prox{call.key % 10**9}'"),
        )
        value = value if is_random(x) else converter(leaf)(formula)
        needs = Term("given", ZERO, function.replaced({variable: Term("random", value="G")})), x, Term("log", step)
        self.names.expressions[given := Term("given", value, *needs)] = self.names.expressions[value] = formula
        return given

    def _mean(self, body: Term, *, of_fit: bool) -> Term:
        self.sources |= body.symbols
        kind = self._kind(body) if of_fit else None
        value, closed = self._average(self.names.expression(body, seal=True), kind)
        needs = *probes_of(body.rewritten(_steps_as_cases), self.names), *growth_probes(body, self.names)
        probes = [self._probed(probe, kind) for probe in needs]
        self.names.expressions[mean := Term("given", value, body, *probes)] = closed
        return mean

    def _kind(self, body: Term) -> type | None:
        """None stands for a mean over G and H."""
        random = {name.value for name in free_in(body) if name.op == "random"}
        kinds = [kind for kind, over in (*_OVER_FIT.items(), (None, {"G", "H"})) if random & over]
        if len(kinds) > 1 or body.symbols & set(map(symbol, self.over_fit.values())):
            raise InputError("one E[...] is over t, or over w and w0, or over G and H, with no other inside; split it")
        if "u" in random:
            raise InputError("u has no meaning here; use t, w or w0")
        return kinds[0] if kinds else None

    def _average(self, formula: Expr, kind: type | None) -> tuple[Term, Expr]:
        if kind is None:
            closed = mean_with_proxes(stabilize(formula))
            return converter(leaf)(closed), closed
        mean = kind(stabilize(formula))
        return symbol(self.over_fit.setdefault(mean, f"<mean {len(self.over_fit)}>")), mean

    def _probed(self, probe: Probe, kind: type | None) -> Term:
        try:
            mean = self._average(probe.forms[0 if kind is None else -1], kind)[0]
        except InputError:
            mean = self._average(probe.forms[-1], kind)[0]
        if is_random(mean):
            raise InputError("the mean cannot be shown to exist; simplify it")
        return (
            Term("if", Term("or", *probe.excuses), ZERO, Term("finite", mean))
            if probe.excuses
            else Term("finite", mean)
        )
