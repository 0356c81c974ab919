"""The limit of a model's outputs as a parameter ε falls to 0 from above (written `0+`), read off their series in ε.

A user writes `lambda=0+` to ask for an estimator's limiting errors as its penalty vanishes. The engine usually answers
by deriving the estimator that the fits tend to, such as the interpolant of least norm. That can fail, as it does at the
threshold of interpolation, with one sample per feature.

This module is the fallback for a model whose outputs are explicit formulas, with no equations to solve. The leading
term c·ε^k of each output gives its limit: 0 for k > 0, c for k = 0, and ±∞ for k < 0.
"""

from dataclasses import replace

import sympy as sp
from mpmath import mp, mpf

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.model import Model
from numerics.closed_forms.question import read_question
from numerics.closed_forms.series import expanded
from numerics.results.solution import Solution, Status


def by_leading_terms(model: Model, undecided: Solution) -> Solution:
    """A solution that has each output's limit, at the parameters of the `undecided` solution.

    The parameter that falls to 0 is `model.vanishing`. If the model is not explicit, or if any output has no series,
    the `undecided` solution is returned as it is.
    """
    # A model with a `method` computes its outputs by an algorithm, and has no formulas. One with no `source` (the
    # definition that it was derived from) cannot be derived again for positive values of the parameter.
    if model.unknowns or model.source is None or model.method is not None:
        return undecided
    try:
        # In this version of the model, the parameter is an ordinary one, in which a series can be taken.
        inside = with_quantities(model.source.with_ends(model), tuple(model.outputs))
    except InputError:
        return undecided
    values = {}
    for name in model.outputs:
        value = _limit(inside, name, model.vanishing, undecided)
        if value is None:
            return undecided
        values[name] = value
    return replace(undecided, status=Status.SOLVED, values=values, message="each output is the limit of its series")


def _limit(model: Model, output: str, parameter: str, at: Solution) -> mpf | None:
    """One output's limit as the parameter falls to 0, with the other parameters as in `at`. None if it is not found."""
    formula = model.outputs[output]
    if formula in (sp.nan, sp.oo, -sp.oo) and not model.phases:
        return mpf(float(formula))
    others = {name: value for name, value in at.parameters.items() if name != parameter}
    question = read_question(model, output, f"{parameter}=0+", others, symbolic=False, terms=1)
    series = expanded(replace(question, may_factor=False), at.digits)
    if series.status is not Status.SOLVED:
        return None
    if not series.terms or series.terms[0].power > 0:
        return mpf(0)
    leading = series.terms[0]
    if leading.value is None:
        return None
    if leading.power == 0:
        return leading.value
    return mp.sign(leading.value) * mp.inf
