"""The inert pieces of an optimisation problem: sums over samples, norms and losses."""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.formulas.operators import Extremum, Operator
from derive.problems.symbols import y


class _Average(Operator):
    def _parts(self, printer: Any, bracket: str) -> list[str]:
        written = printer._print(self.args[0])
        return [
            bracket.format(written) if isinstance(self.args[0], sp.Add | Extremum) or bracket == "[{}]" else written
        ]


class SampleSum(_Average, text="sum_i{0}", latex=r"\sum_{{i=1}}^{{n}} {0}"):
    """Over the n samples."""


class FeatureSum(_Average, text="sum_j{0}", latex=r"\sum_{{j=1}}^{{p}} {0}"):
    """Over the p features."""


class Expectation(_Average, text="E{0}", latex=r"\mathbb{{E}}\, {0}"):
    """Over everything random in it."""


class SampleMean(Operator, text="E[{0}]", latex=r"\mathbb{{E}}\!\left[{0}\right]"):
    """Over the training samples."""


class WeightMean(Operator, text=SampleMean.text, latex=SampleMean.latex):
    """Over the fitted weights."""


class FreshMean(Operator, text="E_fresh[{0}]", latex=r"\mathbb{{E}}_{{\mathrm{{fresh}}}}\!\left[{0}\right]"):
    """Over samples that were not fitted."""


class Probability(Operator, text="P({0})", latex=r"\mathbb{{P}}\!\left({0}\right)"):
    """Of an event."""


class Distributed(Operator, text="{0} ~ {1}", latex=r"{0} \sim {1}"):
    """A random quantity and its law."""


class Share(Operator, text="on a share {0}: {1}", latex=r"\text{{on a share }} {0}\colon\; {1}"):
    """What holds for a share of the features."""


class ClassLoss(Operator, text="by_class({0}, {1}, {2})", latex=r"\operatorname{{class}}_{{{0}}}({1};\; {2})"):
    """Of a label: the second argument if it is +1, and otherwise the third."""

    @classmethod
    def eval(cls, label: Expr, *losses: Expr) -> Expr | None:
        return losses[bool(label != 1)] if label.is_Integer else None


def by_class(losses: list[Expr]) -> Expr:
    """One loss from a list that has one, or one for each class."""
    return losses[0] if len(set(losses)) == 1 else ClassLoss(y, *losses)


class LossOf(Operator, text="loss({1}; y = {0})", latex=r"\ell_{{y = {0}}}\!\left({1}\right)"):
    """That of the samples with one label."""


class ClassAverage(_Average, text="avg_y{0}", latex=r"\sum_{{y}} \pi_{{y}}\, {0}"):
    """Over the label y, which is +1 with the share given as the second argument and otherwise -1."""

    def doit(self, **hints: Any) -> Expr:
        summand, share = self.args
        return share * summand.xreplace({y: sp.S.One}) + (1 - share) * summand.xreplace({y: sp.S.NegativeOne})


class Entry(Operator, text="{0}_i", latex="{0}_{{i}}"):
    """Entry i of a vector."""


class Feature(Operator, text="{0}_j", latex="{{{0}}}_{{j}}"):
    """Entry j of a vector."""


class Row(Operator, text="({0} {1})_i", latex="({0} {1})_{{i}}"):
    """Entry i of a matrix times a vector."""


class Norm(Operator, text="|{0}|", latex=r"\lVert {0} \rVert"):
    """Euclidean."""

    is_positive = True


class Dot(Operator, text="dot({0}, {1})", latex=r"{0}^{{\top}} {1}"):
    """Of two vectors."""


class Bilinear(Operator, text="dot({0}, {1} {2})", latex=r"{0}^{{\top}} {1} {2}"):
    """A matrix between two vectors."""


class Loss(Operator, text="loss({0})", latex=r"\ell\!\left({0}\right)"):
    """Of a margin or a residual."""


class Penalty(Operator, text="penalty({0})", latex=r"\mathcal{{R}}\!\left({0}\right)"):
    """Of one weight."""


class Activation(Operator, text="f({0})", latex=r"f\!\left({0}\right)"):
    """Of random features."""


class Conjugate(Operator, text="conjugate_loss({0})", latex=r"\ell^{{*}}\!\left({0}\right)"):
    """The loss's Fenchel conjugate."""


class Envelope(Operator, text="M({0}; {1})", latex=r"M_{{\ell}}\!\left({0};\, {1}\right)"):
    """The loss's Moreau envelope at a point, with a scale."""


class Prox(Operator, text="prox({0}; {1})", latex=r"\operatorname{{prox}}_{{\ell}}\!\left({0};\, {1}\right)"):
    """The loss's prox at a point, with a step."""


class PenaltyProx(
    Operator, text="penalty_prox({0}; {1})", latex=r"\operatorname{{prox}}_{{\mathcal{{R}}}}\!\left({0};\, {1}\right)"
):
    """The penalty's."""


class ProxOf(
    Operator, text="prox({0}, {1}, {2}, {3})", latex=r"\operatorname{{prox}}_{{{0}}}\!\left({2};\, {3}\right)"
):
    """Of a function in a variable, at a point, with a step."""

    @classmethod
    def sealed(cls, function: Expr, *rest: Expr) -> Expr:
        """SymPy would lift a piecewise function's cases out of the prox wherever the prox is compared."""
        return cls(function.replace(sp.Piecewise, _Cases), *rest)

    @property
    def function(self) -> Expr:
        return self.args[0].replace(_Cases, sp.Piecewise)


class _Cases(Expr):
    is_commutative = is_real = True


def the(kind: type, expression: Expr) -> Any:
    """The one subexpression of a kind."""
    (found,) = expression.atoms(kind)
    return found


def objective_of(problem: Expr) -> Expr:
    """What a nest of minima and maxima optimises."""
    return objective_of(problem.body) if isinstance(problem, Extremum) else problem


def split_off(expression: Expr, part: Expr) -> tuple[Expr, Expr]:
    """(rest, weight) such that the expression is rest + weight * part."""
    if expression == part or not expression.has(part):
        return (sp.S.Zero, sp.S.One) if expression == part else (expression, sp.S.Zero)
    if expression.is_Add:
        rests, weights = zip(*(split_off(term, part) for term in expression.args), strict=True)
        return sp.Add(*rests), sp.Add(*weights)
    factors = sp.sift(expression.args, lambda factor: factor.has(part))
    if not expression.is_Mul or len(factors[True]) != 1:
        raise ValueError(f"{expression} is not linear in {part}")
    rest, weight = split_off(factors[True][0], part)
    return sp.Mul(*factors[False], rest), sp.Mul(*factors[False], weight)


def write_out_classes(expression: Expr) -> Expr:
    return expression.xreplace({average: average.doit() for average in expression.atoms(ClassAverage)})
