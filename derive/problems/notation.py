"""The notation in which a derivation is written: sums, means, norms, losses and proxes that stay unevaluated.

Each class is a SymPy expression that only prints, by its `text` and `latex` templates, in which {0}, {1}, … are its
arguments. The passes of `derive.limits.reduction` find these by type and rewrite them, and the means are later replaced
by closed forms or integrals. The functions at the end take such expressions apart.

An index i runs over the n samples, and j over the p features.
"""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.formulas.operators import Extremum, Operator
from derive.formulas.parts import parts_of
from derive.problems.symbols import y


class _Average(Operator):
    """A sum or a mean, whose body is bracketed only where it must be, or where the brackets are square."""

    def _parts(self, printer: Any, bracket: str) -> list[str]:
        body = self.args[0]
        written = printer._print(body)
        if isinstance(body, sp.Add | Extremum) or bracket == "[{}]":
            written = bracket.format(written)
        return [written]


class SampleSum(_Average, text="sum_i{0}", latex=r"\sum_{{i=1}}^{{n}} {0}"):
    """A sum over the n samples."""


class FeatureSum(_Average, text="sum_j{0}", latex=r"\sum_{{j=1}}^{{p}} {0}"):
    """A sum over the p features."""


class Expectation(_Average, text="E{0}", latex=r"\mathbb{{E}}\, {0}"):
    """The expectation over everything that is random in its argument."""


class SampleMean(Operator, text="E[{0}]", latex=r"\mathbb{{E}}\!\left[{0}\right]"):
    """The limit of a mean over the training samples."""


class WeightMean(Operator, text=SampleMean.text, latex=SampleMean.latex):
    """The limit of a mean over the fitted weights."""


class FreshMean(Operator, text="E_fresh[{0}]", latex=r"\mathbb{{E}}_{{\mathrm{{fresh}}}}\!\left[{0}\right]"):
    """The limit of a mean over fresh samples, which were not used in the fit."""


class Probability(Operator, text="P({0})", latex=r"\mathbb{{P}}\!\left({0}\right)"):
    """The probability of an event."""


class Distributed(Operator, text="{0} ~ {1}", latex=r"{0} \sim {1}"):
    """The statement that a random quantity has a law."""


class Share(Operator, text="on a share {0}: {1}", latex=r"\text{{on a share }} {0}\colon\; {1}"):
    """A statement that holds for a share of the features."""


class ClassLoss(Operator, text="by_class({0}, {1}, {2})", latex=r"\operatorname{{class}}_{{{0}}}({1};\; {2})"):
    """A loss that differs by class. Its arguments are the label, the loss for the label +1, and that for the other."""

    @classmethod
    def eval(cls, label: Expr, *losses: Expr) -> Expr | None:
        if not label.is_Integer:
            return None
        return losses[0] if label == 1 else losses[1]


def by_class(losses: list[Expr]) -> Expr:
    """The loss of all samples, from a list of one loss, or of one for class 1 and one for class 0."""
    return losses[0] if len(set(losses)) == 1 else ClassLoss(y, *losses)


class LossOf(Operator, text="loss({1}; y = {0})", latex=r"\ell_{{y = {0}}}\!\left({1}\right)"):
    """The loss of the samples that have one label. Its arguments are the label and the margin."""


class ClassAverage(_Average, text="avg_y{0}", latex=r"\sum_{{y}} \pi_{{y}}\, {0}"):
    """The mean over the label y, which is +1 with the probability in the second argument, and otherwise -1."""

    def doit(self, **hints: Any) -> Expr:
        summand, share = self.args
        return share * summand.xreplace({y: sp.S.One}) + (1 - share) * summand.xreplace({y: sp.S.NegativeOne})


class Entry(Operator, text="{0}_i", latex="{0}_{{i}}"):
    """The entry of a vector that belongs to sample i."""


class Feature(Operator, text="{0}_j", latex="{{{0}}}_{{j}}"):
    """The entry of a vector that belongs to feature j."""


class Row(Operator, text="({0} {1})_i", latex="({0} {1})_{{i}}"):
    """Entry i of a matrix times a vector."""


class Norm(Operator, text="|{0}|", latex=r"\lVert {0} \rVert"):
    """The Euclidean norm of a vector."""

    is_positive = True


class Dot(Operator, text="dot({0}, {1})", latex=r"{0}^{{\top}} {1}"):
    """The dot product of two vectors."""


class Bilinear(Operator, text="dot({0}, {1} {2})", latex=r"{0}^{{\top}} {1} {2}"):
    """The bilinear form uᵀZv of a vector, a matrix and a vector."""


class Loss(Operator, text="loss({0})", latex=r"\ell\!\left({0}\right)"):
    """The loss at a margin or a residual."""


class Penalty(Operator, text="penalty({0})", latex=r"\mathcal{{R}}\!\left({0}\right)"):
    """The penalty of one weight."""


class Activation(Operator, text="f({0})", latex=r"f\!\left({0}\right)"):
    """The activation function of random features."""


class Conjugate(Operator, text="conjugate_loss({0})", latex=r"\ell^{{*}}\!\left({0}\right)"):
    """The loss's Fenchel conjugate."""


class Envelope(Operator, text="M({0}; {1})", latex=r"M_{{\ell}}\!\left({0};\, {1}\right)"):
    """The loss's Moreau envelope at a point, with a scale."""


class Prox(Operator, text="prox({0}; {1})", latex=r"\operatorname{{prox}}_{{\ell}}\!\left({0};\, {1}\right)"):
    """The loss's prox at a point, with a step."""


class PenaltyProx(
    Operator, text="penalty_prox({0}; {1})", latex=r"\operatorname{{prox}}_{{\mathcal{{R}}}}\!\left({0};\, {1}\right)"
):
    """The penalty's prox at a point, with a step."""


class ProxOf(
    Operator, text="prox({0}, {1}, {2}, {3})", latex=r"\operatorname{{prox}}_{{{0}}}\!\left({2};\, {3}\right)"
):
    """The prox of any function. Its arguments are the function, its variable, the point and the step."""

    @classmethod
    def sealed(cls, function: Expr, *rest: Expr) -> Expr:
        """The prox of a function whose `Piecewise` parts are hidden from SymPy.

        SymPy would otherwise lift their cases out of the prox wherever the prox is compared.
        """
        return cls(function.replace(sp.Piecewise, _Cases), *rest)

    @property
    def function(self) -> Expr:
        """The function, with its `Piecewise` parts restored."""
        return self.args[0].replace(_Cases, sp.Piecewise)


class _Cases(Expr):
    """Holds the arguments of a `Piecewise`, without being one."""

    is_commutative = True
    is_real = True


def the(kind: type, expression: Expr) -> Any:
    """The only subexpression of the class `kind`. Raises `ValueError` unless there is exactly one."""
    (found,) = parts_of(expression, kind)
    return found


def objective_of(problem: Expr) -> Expr:
    """What a nest of minima and maxima optimises."""
    return objective_of(problem.body) if isinstance(problem, Extremum) else problem


def split_off(expression: Expr, part: Expr) -> tuple[Expr, Expr]:
    """Write the expression as rest + weight·part, and return (rest, weight). Raises `ValueError` if that fails."""
    if expression == part:
        return sp.S.Zero, sp.S.One
    if not expression.has(part):
        return expression, sp.S.Zero
    if expression.is_Add:
        rests, weights = zip(*(split_off(term, part) for term in expression.args), strict=True)
        return sp.Add(*rests), sp.Add(*weights)
    with_part, others = sp.sift(expression.args, lambda factor: factor.has(part), binary=True)
    if not expression.is_Mul or len(with_part) != 1:
        raise ValueError(f"{expression} is not linear in {part}")
    rest, weight = split_off(with_part[0], part)
    return sp.Mul(*others, rest), sp.Mul(*others, weight)


def write_out_classes(expression: Expr) -> Expr:
    """The expression with each `ClassAverage` written as the sum of its two classes' terms."""
    return expression.xreplace({average: average.doit() for average in parts_of(expression, ClassAverage)})
