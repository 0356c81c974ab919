"""K classes as a `Model`, with the steps of its derivation."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.classes import equations as k
from derive.classes.problem import Classes, ClassLoss
from derive.formulas.operators import Minimum, Operator
from derive.model import Model, Prose, Scope, Step, equation, substitute
from derive.problems import symbols as s
from derive.problems.notation import Expectation, Loss, Norm, Probability, SampleSum

_W, _omega, _z, _mean, _m_k, _m_hat_k, _half = (
    Symbol(name, commutative=False) for name in ("W", "omega", "z", "mu_k", "m_k", "m_hat_k", "q_half")
)
_share = Symbol("pi_k", positive=True)


class _OverClasses(Operator, text="sum_k[{0}]", latex=r"\sum_{{k}} {0}"):
    """Over all K."""


class _LogSumExp(Operator, text="log(sum_a[exp({0}_a)])", latex=r"\log \sum_{{a}} e^{{{0}_{{a}}}}"):
    """Of the scores."""


class _Misses(Operator, text="argmax({0}) != k", latex=r"\arg\max {0} \neq k"):
    """The event of a mistake."""


class _Rows(Operator):
    """A vector or a matrix of formulas, by rows."""

    def _sympystr(self, printer: sp.printing.printer.Printer) -> str:
        return "[" + "; ".join(", ".join(map(printer._print, row)) for row in self.args) + "]"

    def _latex(self, printer: sp.printing.printer.Printer, exp: str | None = None) -> str:
        rows = r" \\ ".join(" & ".join(map(printer._print, row)) for row in self.args)
        return rf"\left(\begin{{smallmatrix}} {rows} \end{{smallmatrix}}\right)"


def classes_as_model(problem: Classes) -> Model:
    """Least squares on classes that are alike is scalar and explicit. Anything else is solved in float64."""
    values = {k.ridge: problem.ridge, k.count: problem.count, k.separation: problem.separation}
    values |= {s.delta: problem.delta, s.sigma: problem.sigma}
    outputs, is_explicit = dict(problem.measures), problem.is_symmetric and problem.loss is ClassLoss.SQUARE
    if is_explicit:
        found = {name.name: formula for name, formula in k.as_numbers(k.SQUARE).items()}
        found["error"] = k.symmetric_error(found["m"] / (s.sigma * sp.sqrt(found["q"])))
        outputs = {name: found[name].xreplace(values) for name in outputs}
    own = {name: value for name, value in values.items() if value.is_Symbol or name == k.ridge}
    steps = (_problem(problem), _stationary_point(), _equations(problem), _outputs(problem))
    shown = tuple(replace(step, formulas=tuple(substitute(x, own) for x in step.formulas)) for step in steps)
    title = f"Classes fitted by {'least squares' if problem.loss is ClassLoss.SQUARE else 'softmax'}"
    return Model(
        "classes", title, problem.parameters, (), {}, outputs, steps=shown, scope=Scope.OPTIMUM, experiment=problem,
        method=None if is_explicit else problem,
    )  # fmt: skip


def _stated(formulas: Mapping[Symbol, Expr]) -> tuple[Basic, ...]:
    return tuple(equation(name, formula) for name, formula in formulas.items())


def _problem(problem: Classes) -> Step:
    scores, own = Symbol("s"), Symbol("s_k")
    is_square = problem.loss is ClassLoss.SQUARE
    loss = Norm(k.LABEL - scores) ** 2 / 2 if is_square else _LogSumExp(scores) - own
    fitted = k.T(_W) * Symbol("x_i", commutative=False) / sp.sqrt(s.p) + (k.BIAS if problem.intercept else 0)
    cost = Minimum(SampleSum(Loss(fitted)) + problem.ridge * Norm(_W) ** 2 / 2, _W, *[k.BIAS] * problem.intercept)
    given: dict[Symbol, Expr] = {} if problem.count.is_Symbol else {k.count: problem.count}
    if problem.is_symmetric:
        given[k.separation] = problem.separation
        means: Prose = ("The classes are equally likely, and any two means are ", sp.sqrt(2 * k.separation), " apart.")
    else:
        rows = (problem.shares_of(problem.count),), problem.gram_of(problem.count)
        given |= {x: _Rows(*(sp.Tuple(*row) for row in y)) for x, y in zip((k.T(k.SHARES), k.GRAM), rows, strict=True)}
        means = ("The classes have the shares ", k.SHARES, ", and their means the Gram matrix ", k.GRAM, ".")
    words = ("A sample of class ", Symbol("k"), " is ", equation(s.x, _mean + s.sigma * _z), ", and ", k.LABEL,
             " is its label's unit vector. ", *means)  # fmt: skip
    limit = ("The samples and the features grow with the ratio ", s.delta, ", and the number of classes stays fixed.")
    return Step("problem", "The estimator", (cost, equation(Loss(scores), loss), *_stated(given)), words, limit)


def _over_samples() -> tuple[Basic, ...]:
    def mean(body: Expr) -> tuple[Expr, Expr]:
        numbers, matrices = body.args_cnc()
        return sp.Mul(*numbers), _share * Expectation(sp.Mul(*matrices))

    (weight, first), *others = map(mean, k.OVER_SAMPLES.values())
    sums = (equation(hat, x * _OverClasses(y)) for hat, (x, y) in zip((k.q_hat, k.V_hat), others, strict=True))
    return equation(_m_hat_k, weight * first), *sums


_SCORES = equation(_omega, _m_k + k.BIAS + s.sigma * _half * Symbol("G", commutative=False))


def _stationary_point() -> Step:
    words = (
        "The overlaps are matrices, with a column ", _m_k, " for each class. A fitted sample of that class has the "
        "scores that minimise its loss plus half their squared distance from ", _SCORES, ", in the metric of the "
        "inverse of ", s.sigma**2 * k.V, ". There ", -k.g, " is the loss's gradient and ", k.L, " its Hessian.",
    )  # fmt: skip
    formulas = (*_stated(k.OVERLAPS), *_over_samples())
    return Step(
        "stationary", "The stationary point", formulas, words, ("The scalar min-max theorem does not give this.",)
    )


def _equations(problem: Classes) -> Step:
    alike = "On the vectors that sum to 0 each matrix is a number, and the intercept is 0. "
    if problem.loss is ClassLoss.SQUARE:
        centring = k.centring(problem.intercept)
        formulas = {k.C: centring[k.C], **k.SQUARE, k.BIAS: centring[k.BIAS]}
        words: Prose = (
            "The force is linear, so all is explicit. ",
            k.DIAGONAL_SHARES,
            " is diagonal, with the shares.",
        )
        if problem.is_symmetric:
            formulas = {name: k.as_numbers({name: x})[Symbol(name.name, real=True)] for name, x in k.SQUARE.items()}
            words = (alike, "The force is linear, so all is explicit.")
    elif problem.is_symmetric:
        formulas = {name: k.as_numbers({name: x})[Symbol(name.name, real=True)] for name, x in k.OVERLAPS.items()}
        formulas |= {x: s.delta / (k.count - 1) * Expectation(body) for x, body in k.SYMMETRIC_MEANS.items()}
        words = (
            alike, "Put ", equation(k.v, s.sigma**2 * s.V), ". For a sample of the first class, ", k.P_a,
            " is the softmax of the prox with that step, at scores of the variance ", s.sigma**2 * s.q,
            " of which the first has the mean ", s.m, ", and ", equation(k.d_a, k.SLOPE), ".",
        )  # fmt: skip
    else:
        balance = [equation(_OverClasses(_share * Expectation(k.g)), sp.S.Zero)] * problem.intercept
        words = (
            "A sample of class ", Symbol("k"), " has ", _SCORES, ". ", k.P, " is the softmax of ",
            _omega + s.sigma**2 * k.V * k.g, ", with ", *(x for each in _stated(k.SOFTMAX) for x in (each, ", ")),
            "and ", k.DIAGONAL_P, " is diagonal, with ", k.P, ".",
        )  # fmt: skip
        stated = (*_stated(k.OVERLAPS), *_over_samples(), *balance)
        return Step("equations", "The equations", stated, words, ("The penalty is positive.",))
    return Step("equations", "The equations", _stated(formulas), words, ("The penalty is positive.",))


def _outputs(problem: Classes) -> Step:
    source = (
        "Thrampoulidis, Oymak and Soltanolkotabi (2020) prove this for least squares with no penalty, and "
        * (problem.loss is ClassLoss.SQUARE)
        + "Loureiro, Sicuro, Gerbelot, Pacco, Krzakala and Zdeborová (2021) prove these equations for a convex loss "
        "and penalty, by message passing. Here they are derived by the replica method's form of the potential."
    )
    error, words = Symbol("error"), ("A fresh sample of class ", Symbol("k"), " has the scores ", _SCORES, ".")
    if problem.is_symmetric:
        formulas: tuple[Basic, ...] = (equation(error, k.symmetric_error(s.m / (s.sigma * sp.sqrt(s.q)))),)
        return Step("outputs", "The error", formulas, ("Every class has the same error.",), (source,))
    own = Symbol("error_k")
    formulas = (equation(own, Probability(_Misses(_omega))), equation(error, _OverClasses(_share * own)))
    return Step("outputs", "The errors", formulas, words, (source,))
