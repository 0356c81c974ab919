"""Works out the means E[...] and the proximal maps prox(...) in a user's formula, and keeps what each needs to exist.

A user may write those in the equations and outputs of a model file. A mean over the standard normals G and H is
replaced by its closed form. A mean over an estimator's samples or weights is only given a name, since the estimator's
derivation must work it out. A formula is a `Term`, a syntax tree of the user's text.

A closed form can have a value where the user's mean has none, and a proof must not rest on such a value. So the mean
E[body] becomes the node

    given(closed form, body, finite(E[probe]), ...)

which has the value of its first argument, and is defined only where all the others are. They guard against two faults:

- The body may be undefined at some parameters. E[a/a + G] has the closed form 1, but no value at a = 0. The proof
  checker reads the condition a ≠ 0 off the body.
- The body may be undefined at some values of the random quantities. E[sqrt(G)²] simplifies to E[G] = 0, though sqrt(G)
  is not real for G < 0. So each such condition gets a *probe*, a formula that is real and finite exactly where the
  condition holds: √x for x ≥ 0, log(x) for x > 0, and log|x| for x ≠ 0. The probe's mean must be finite.

Further probes (`growth_probes`) show that a mean over several random quantities converges absolutely.
"""

from dataclasses import dataclass, field

from sympy import Expr

from derive.errors import InputError
from derive.formulas.stable import stabilize
from derive.formulas.trees import converter
from derive.modelfiles.names import Names, free_in, leaf
from derive.modelfiles.probes import ExistenceProbe, growth_probes, is_random, probes_of, require_everywhere
from derive.modelfiles.proxes import mean_with_proxes, without_proxes
from derive.problems.notation import SampleMean, WeightMean
from derive.terms.parser import EXPECTATION
from derive.terms.term import ZERO, Term, symbol

# The random names in a mean over a fit. A sample has its margin or residual t, its response y and its fitted score.
# A feature has its fitted weight w, its true weight w0 and its eigenvalue Lambda of the covariance.
_OVER_FIT = {SampleMean: {"t", "y", "score"}, WeightMean: {"w", "w0", "Lambda"}}


def _steps_as_cases(node: Term) -> Term:
    """A product with random steps as a case distinction, since step(x)·y needs y only where x > 0."""
    if node.op != "multiply":
        return node
    steps = [part for part in node.args if part.op == "step" and is_random(part)]
    if not steps:
        return node
    are_all_on = Term("and", *(Term(">", *step.args, ZERO) for step in steps))
    return Term("if", are_all_on, node, ZERO)


@dataclass
class TypedMeans:
    """The means in one model file.

    `names` has the file's names, and `names.expressions` the SymPy form of each term that stands for a mean or a prox.
    `over_fit` has the name of each mean over an estimator's samples or weights. `sources` collects the symbols inside
    every mean and prox. A closed form derived in symbols may fail at special values of those.
    """

    names: Names
    over_fit: dict[Expr, str] = field(default_factory=dict)
    sources: set[Term] = field(default_factory=set)

    def work_out(self, term: Term, of_fit: bool = False) -> Term:
        """The term with every mean and prox replaced, the inner ones first.

        Only with `of_fit` may a mean be over the samples or the weights.
        """

        def worked_out(node: Term) -> Term:
            if node.op == "prox":
                return self._prox(node)
            if node.op == EXPECTATION:
                return self._mean(*node.args, of_fit=of_fit)
            return node

        return term.rewritten(worked_out)

    def _prox(self, call: Term) -> Term:
        """The term that stands for prox(F, z, x, s), the argmin over z of F + (x - z)²/(2s).

        Its value is the closed form, or a new random name if x is random.
        """
        function, variable, x, step = call.args
        if variable.args or variable not in function.symbols - x.symbols - step.symbols:
            raise InputError("in prox(F, z, x, s), z is a name that is in F and not in x or s")
        self.sources |= call.symbols
        require_everywhere(function, self.names.expressions[variable], self.names)
        formula = without_proxes(self.names.expression(call, seal=True))
        if is_random(x):
            value = Term("random", value=f"prox{call.key % 10**9}'")
        else:
            value = converter(leaf)(formula)
        # The prox exists where F does for every z, and x does, and log(s) does, which says that s > 0.
        function_everywhere = Term("given", ZERO, function.replaced({variable: Term("random", value="G")}))
        given = Term("given", value, function_everywhere, x, Term("log", step))
        self.names.expressions[given] = formula
        self.names.expressions[value] = formula
        return given

    def _mean(self, body: Term, *, of_fit: bool) -> Term:
        """The term given(...) that stands for E[body]."""
        self.sources |= body.symbols
        kind = self._kind(body) if of_fit else None
        value, closed = self._average(self.names.expression(body, seal=True), kind)
        probes = [*probes_of(body.rewritten(_steps_as_cases), self.names), *growth_probes(body, self.names)]
        mean = Term("given", value, body, *(self._probed(probe, kind) for probe in probes))
        self.names.expressions[mean] = closed
        return mean

    def _kind(self, body: Term) -> type | None:
        """What the body is averaged over: `SampleMean`, `WeightMean`, or None for G and H."""
        random = {name.value for name in free_in(body) if name.op == "random"}
        kinds = [kind for kind, over in (*_OVER_FIT.items(), (None, {"G", "H"})) if random & over]
        if len(kinds) > 1 or body.symbols & set(map(symbol, self.over_fit.values())):
            raise InputError("one E[...] is over t, or over w and w0, or over G and H, with no other inside; split it")
        if "u" in random:  # the true score, which belongs to the description of the data
            raise InputError("u has no meaning here; use t, w or w0")
        return kinds[0] if kinds else None

    def _average(self, formula: Expr, kind: type | None) -> tuple[Term, Expr]:
        """The mean of a formula, as a term and in SymPy."""
        if kind is None:
            closed = mean_with_proxes(stabilize(formula))
            return converter(leaf)(closed), closed
        mean = kind(stabilize(formula))
        return symbol(self.over_fit.setdefault(mean, f"<mean {len(self.over_fit)}>")), mean

    def _probed(self, probe: ExistenceProbe, kind: type | None) -> Term:
        """A `Term` that is defined where the probe's mean is finite, or where the probe is not needed.

        It is not needed where one of its `excuses` holds, such as a condition under which a `piecewise` takes another
        case.
        """
        fallback = probe.forms[-1]
        preferred = probe.forms[0] if kind is None else fallback
        try:
            mean, _ = self._average(preferred, kind)
        except InputError:
            mean, _ = self._average(fallback, kind)
        if is_random(mean):
            raise InputError("the mean cannot be shown to exist; simplify it")
        if probe.excuses:
            return Term("if", Term("or", *probe.excuses), ZERO, Term("finite", mean))
        return Term("finite", mean)
