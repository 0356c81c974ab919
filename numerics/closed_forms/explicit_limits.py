"""The limit at `0+` of a model that is solved outright, from the leading term of each output's series.

This answers where no fit at the value 0 stands for the limit, as at the threshold of interpolation.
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
    """The limit at the point of an undecided solution, which is handed back if any output has no series."""
    if model.unknowns or model.source is None or model.method is not None:
        return undecided
    try:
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
    formula = model.outputs[output]
    if formula in (sp.nan, sp.oo, -sp.oo) and not model.phases:
        return mpf(float(formula))
    others = {name: value for name, value in at.parameters.items() if name != parameter}
    series = expanded(read_question(model, output, f"{parameter}=0+", others, symbolic=False, terms=1), at.digits)
    if series.status is not Status.SOLVED:
        return None
    if not series.terms or series.terms[0].power > 0:
        return mpf(0)
    leading = series.terms[0]
    if leading.value is None:
        return None
    return leading.value if leading.power == 0 else mp.sign(leading.value) * mp.inf
