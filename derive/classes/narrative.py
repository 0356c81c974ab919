"""The derivation for a classifier of K classes in words and formulas, as the command `show` prints it.

A sample of class k is x = μ_k + σ·Λ^½·z, with the covariance Λ and a standard normal z in p dimensions. The classifier
has the K scores Wᵀx/√p + bias, and minimises the sum of the square or softmax losses plus λ‖W‖²/2. Its error is derived
in the limit of large p, with δ samples per feature. The formulas come from elsewhere in this package, and are only
worded here, so that a user can follow and cite them.

There are four steps, each with its formulas, its reason and what it assumes: the estimator and its data, the potential
(a scalar function whose stationary point gives the limit), the equations for the chosen loss, and the outputs.

The unknowns are K×K matrices. With a standard normal vector G and the label's unit vector e_k, a fresh (test) sample
has the scores ω, and a fitted (training) sample has the scores s, where

    ω = m·e_k + bias + σ·q^½·G,   s = ω + σ²V·g(s).

Here g is the loss's negative gradient, so s is the loss's proximal map (prox) at ω. m, q and V are called the overlaps,
and m̂, q̂ and V̂ are their Lagrange multipliers. The square loss is solved in κ = λ/V̂, u = 1/(1 + σ²V), R = I - m, and
the label's second moment C.

The classes are "alike" if no permutation of them changes the problem. Each matrix then acts as a scalar on the vectors
that sum to 0. The private classes below are notation for printing.
"""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.laws import UNIT
from derive.calculus.matrices import IDENTITY, matrix, transposed
from derive.classes import least_squares, softmax
from derive.classes import symbols as k
from derive.classes.equations import (
    SIGNAL,
    alike_error,
    alike_leads,
    alike_overlaps,
    free_energy,
    input_law,
    on_eigenspace,
    stationary_point,
)
from derive.classes.losses import MulticlassLoss, force_and_hessian, formula_of
from derive.classes.problem import Classes
from derive.formulas.operators import Minimum, Operator
from derive.model import Prose, Step, equation, substitute
from derive.problems import symbols as s
from derive.problems.notation import Distributed, Envelope, Expectation, Loss, Norm, Probability, SampleMean, SampleSum

_LABEL = Symbol("k")
_OMEGA = matrix("omega")
_ALIKE = "On the vectors that sum to 0 each matrix is a number, and the intercept favours no class. "


class _OverClasses(Operator, text="sum_k[{0}]", latex=r"\sum_{{k}} {0}"):
    """The sum over all K classes."""


class _Misses(Operator, text="argmax({0}) != k", latex=r"\arg\max {0} \neq k"):
    """The event that another class has the greatest score."""


class _Envelope(Envelope):
    """The loss's Moreau envelope at K scores, which is a number."""

    is_commutative = True


class _WeightEnvelope(Operator, text="F({0}; {1})", latex=r"F\!\left({0};\, {1}\right)"):
    """The notation F(x; S): the minimum, over one feature's K weights w, of their penalty plus wᵀSw/2 - xᵀw."""

    is_commutative = True


class _Rows(Operator):
    """A vector or a matrix of formulas, by rows."""

    def _sympystr(self, printer: sp.printing.printer.Printer) -> str:
        return "[" + "; ".join(", ".join(map(printer._print, row)) for row in self.args) + "]"

    def _latex(self, printer: sp.printing.printer.Printer, exp: str | None = None) -> str:
        rows = r" \\ ".join(" & ".join(map(printer._print, row)) for row in self.args)
        return rf"\left(\begin{{smallmatrix}} {rows} \end{{smallmatrix}}\right)"


def _scores() -> Prose:
    fresh = equation(_OMEGA, input_law().mean + s.sigma * matrix("q_half") * matrix("G"))
    fitted = equation(k.SCORES, _OMEGA + input_law().scale * k.g)
    return "A fresh sample has the scores ", fresh, ", and a fitted sample the scores ", fitted, "."


def steps_of(problem: Classes) -> tuple[Step, ...]:
    """The steps, with the file's own names for the constants. A theorem leaves out the stationary point."""
    names = {name: value for name, value in problem.constants.items() if value.is_Symbol}
    names[k.ridge] = problem.ridge_on_the_way
    eigenvalue = sp.S.One if problem.covariance == UNIT else s.Lambda
    if problem.loss is MulticlassLoss.SQUARE:
        solved = _least_squares(problem)
    elif problem.are_alike:
        solved = _alike_softmax(eigenvalue)
    else:
        solved = _softmax(problem, eigenvalue)
    steps = (_problem(problem), _stationary_point(problem, eigenvalue), solved, _errors(problem))
    return tuple(replace(step, formulas=tuple(substitute(each, names) for each in step.formulas)) for step in steps)


def _stated(formulas: Mapping[Expr, Expr]) -> list[Basic]:
    return [equation(name, formula) for name, formula in formulas.items()]


def _problem(problem: Classes) -> Step:
    """The step that states the estimator and its data."""
    weights = matrix("W")
    scores = transposed(weights) * matrix("x_i") / sp.sqrt(s.p)
    fitted = [weights]
    if problem.intercept:
        scores += k.BIAS
        fitted.append(k.BIAS)
    cost = Minimum(SampleSum(Loss(scores)) + k.ridge * Norm(weights) ** 2 / 2, *fitted)
    formulas = [cost, equation(Loss(k.SCORES), formula_of(problem.loss))]
    if not problem.count.is_Symbol:
        formulas.append(equation(k.count, problem.count))

    noise = matrix("z") if problem.covariance == UNIT else matrix(s.Lambda_half.name) * matrix("z")
    sample = equation(s.x, matrix("mu_k") + s.sigma * noise)
    words: Prose = ("A sample of class ", _LABEL, " is ", sample, ", and ", k.LABEL, " is its label's unit vector. ")
    if problem.are_alike:
        formulas.append(equation(k.separation, problem.constants[k.separation]))
        words += ("The classes are equally likely, and any two means are ", sp.sqrt(2 * k.separation), " apart.")
    else:
        shares = _Rows(sp.Tuple(*problem.shares_of(problem.count)))
        gram = _Rows(*(sp.Tuple(*row) for row in problem.gram_of(problem.count)))
        formulas += [equation(transposed(k.SHARES), shares), equation(k.GRAM, gram)]
        words += ("The classes have the shares ", k.SHARES, ", and their means the Gram matrix ", k.GRAM, ".")

    if problem.ridge == 0:
        words += (" Where many fits have the least cost, the vanishing penalty picks the weights of least norm.",)
    if not problem.intercept:
        words += (" No intercept is fitted, so ", equation(k.BIAS, sp.S.Zero), ".")

    assumed: Prose = ("The samples and the features grow with the ratio ", s.delta, ", and ", k.count, " stays fixed.")
    if problem.covariance != UNIT:
        formulas.append(Distributed(s.Lambda, problem.covariance.as_expression()))
        assumed += (" The means point in random directions, independent of the covariance's eigenvectors.",)
    return Step("problem", "The estimator", tuple(formulas), words, assumed)


def _stationary_point(problem: Classes, eigenvalue: Expr) -> Step:
    """The step that states the potential and its matrix equations, for any loss."""
    energy = free_energy(eigenvalue)
    of_weights = energy.weights.argument
    field = matrix("h")
    samples = s.delta * Expectation(_Envelope(_OMEGA, input_law().scale))
    weights = Expectation(_WeightEnvelope(field, of_weights.scale))
    words: Prose = ("The overlaps are matrices, and the equations say that the gradients of the potential vanish. ",)
    words += (*_scores(), " M is the loss's Moreau envelope, and ", -k.g, " and ", k.L, " are the loss's gradient and ")
    words += ("Hessian at ", k.SCORES, ". F is the Moreau envelope of one feature's penalty. Its field ", field)
    words += (" is normal, with the mean ", of_weights.mean, " and the variance ", of_weights.variance, ", where ")
    words += (SIGNAL, " has the second moment ", k.GRAM, ".")
    assumed = ("This is the potential of one score, with matrices in it. The scalar min-max theorem does not give it.",)
    formulas = (samples + weights + energy.coupling, *_matrix_equations(problem, eigenvalue))
    return Step("stationary", "The potential and its stationary point", formulas, words, assumed)


def _matrix_equations(problem: Classes, eigenvalue: Expr) -> list[Basic]:
    equations = stationary_point(eigenvalue)
    formulas = _stated({**equations.overlaps, **equations.multipliers})
    if problem.intercept:
        formulas.append(equation(-equations.balance / s.delta, sp.S.Zero))
    return formulas


def _least_squares(problem: Classes) -> Step:
    """The step that states the equations as they are solved for the square loss."""
    form = least_squares.closed_form(problem.intercept)
    at_scores = force_and_hessian(MulticlassLoss.SQUARE)
    formulas = {least_squares.u: form.shrinkage, k.ridge: form.penalty}
    words: Prose = ("Here ", equation(k.g, at_scores[k.g]), " and ", equation(k.L, at_scores[k.L] * IDENTITY))
    words += (", so ", equation(s.V, least_squares.step_in_u()), " is a number and the rest is linear. ")
    words += _choice_of_root(problem)
    if problem.are_alike:
        numbers = {k.GRAM: k.separation, least_squares.C: 1 / k.count, least_squares.R: Symbol("R")}
        formulas |= {name: on_eigenspace(form.matrices[name], numbers) for name in (least_squares.R, k.m, k.q)}
        words += (_ALIKE.strip(),)
    else:
        formulas |= form.matrices
        words += (k.DIAGONAL_SHARES, " is diagonal, with the shares.")
    if problem.only_eigenvalue is not None and problem.ridge != 0:
        formulas[s.V] = least_squares.root()[s.V]
    if problem.covariance == UNIT:
        for name, formula in formulas.items():
            formulas[name] = least_squares.at_one_eigenvalue(formula).xreplace({s.Lambda: sp.S.One})
    stated = tuple(_stated(formulas))
    assumed = "The penalty falls to 0." if problem.ridge == 0 else "The penalty is positive."
    return Step("equations", "The equations", stated, words, (assumed,))


def _choice_of_root(problem: Classes) -> Prose:
    """Which root of the square loss's first two equations is the fit's. They have several."""
    u = least_squares.u
    kappa = least_squares.kappa
    if problem.ridge != 0:
        return "Take the one root of the first two equations at which ", u, " and ", kappa, " are positive. "
    words: Prose = ("If there are fewer samples than features that vary, take the root of the first two equations ",)
    words += ("with ", equation(u, sp.S.Zero), " and ", sp.Gt(kappa, 0, evaluate=False), ". If there are more, and ")
    return (*words, "the eigenvalues stay away from 0, take that with ", equation(kappa, sp.S.Zero), ". ")


def _softmax(problem: Classes, eigenvalue: Expr) -> Step:
    formulas = (*_matrix_equations(problem, eigenvalue), *_stated(force_and_hessian(MulticlassLoss.SOFTMAX)))
    words = (*_scores(), " ", k.P, " is the softmax of ", k.SCORES, ", and ", k.DIAGONAL_P, " has it on its diagonal.")
    return Step("equations", "The equations", formulas, words, ("The penalty is positive.",))


def _alike_softmax(eigenvalue: Expr) -> Step:
    formulas = (*_stated(alike_overlaps(eigenvalue)), *_stated(softmax.alike_multipliers()))
    words: Prose = (_ALIKE, "Each multiplier is then a trace. Put ", equation(softmax.v, s.sigma**2 * s.V))
    words += (". For a sample of the first class, ", softmax.P_a, " is the softmax of the prox with that step, at ")
    words += ("scores of the variance ", s.sigma**2 * s.q, " of which the first has the mean ", s.m, ", and ")
    words += (equation(softmax.d_a, softmax.of_one_class()[softmax.d_a]), ".")
    return Step("equations", "The equations", formulas, words, ("The penalty is positive.",))


def _errors(problem: Classes) -> Step:
    """The step that states the outputs, and the papers that prove them."""
    source = (
        "Loureiro, Sicuro, Gerbelot, Pacco, Krzakala and Zdeborová (2021) prove these equations for a convex loss "
        "and penalty, by message passing. Here they follow from the potential, which is not proved."
    )
    if problem.loss is MulticlassLoss.SQUARE and problem.covariance == UNIT:
        source = (
            f"Thrampoulidis, Oymak and Soltanolkotabi (2020) prove this for least squares with no penalty. {source}"
        )
    words: Prose
    if problem.are_alike:
        formulas = {k.ERROR: alike_error(alike_leads()[k.ERROR])}
        training_error = alike_error(alike_leads()[k.TRAINING_ERROR])
        words = ("Every class has the same error.",)
    else:
        own = Symbol("error_k")
        formulas = {own: Probability(_Misses(_OMEGA)), k.ERROR: _OverClasses(Symbol("pi_k") * own)}
        training_error = Probability(_Misses(k.SCORES))
        words = _scores() if problem.loss is MulticlassLoss.SQUARE else ("Each class has an error of its own.",)

    means = {k.TRAINING_ERROR: Symbol("error_train"), k.TRAINING_LOSS: SampleMean(Loss(Symbol("s")))}
    if problem.needs(k.TRAINING_ERROR):
        formulas[means[k.TRAINING_ERROR]] = training_error
    own_outputs = {Symbol(name): output.formula.xreplace(means) for name, output in problem.own_outputs.items()}
    return Step("outputs", "The outputs", (*_stated(formulas), *_stated(own_outputs)), words, (source,))
