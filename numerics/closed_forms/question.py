"""Reads and checks the arguments of the `expand` command: which output, and which parameter goes to which point.

`expand` derives the first terms of the series of a model's output, such as an estimator's limiting test error, as one
parameter nears a point. That takes a while, so a question that has no meaning is refused here first, with advice. The
parameter that moves is called `free`, and `terms` is the number of terms that are wanted.

The point is written as `delta=inf`, `lambda=0+` or `delta=delta_star-`. It is a number, an infinity, or the name of one
of the model's phase boundaries. A boundary is a threshold at which the model's behaviour changes, and is the output of
equations of its own: delta_star, for example, is the number of samples per feature up to which two classes are
separable. A sign after the point says from which side the parameter comes.
"""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.closed_forms.exponentials import in_tails
from derive.closed_forms.quantities import known_names, read_quantity, uses_boundary, with_quantities
from derive.errors import InputError, naming, quoted, unknown_name
from derive.formulas.printing import to_text
from derive.formulas.spelling import matching
from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Model, Variable, equation
from derive.model.rewriting import deciding_formulas, with_real_parameter
from derive.terms.tokens import spell_name
from numerics.closed_forms.nearby import ExpansionRequest
from numerics.closed_forms.reference import given_values
from numerics.support.arguments import Parameters


def read_question(
    model: Model, output: str, at: str, parameters: Parameters | None, symbolic: bool, terms: int
) -> ExpansionRequest:
    """The request to expand an output, or a formula in the outputs, at the point that `at` names.

    With `symbolic`, a parameter that has no value stays a symbol even if it has a default.
    """
    assignment = str(at).replace("->", "=").replace("→", "=")
    name, _, text = (spell_name(part) for part in assignment.partition("="))
    known = {parameter.name: parameter for parameter in model.parameters}
    if not text:
        raise InputError(f"{quoted(at)} names no point; write one such as delta=inf or lambda=0")
    name = matching(name, known)
    if name not in known:
        raise unknown_name("parameter", name, known)
    point, side = _read_point(model, known[name], text)
    if known[name].integer:
        if not point.is_infinite or model.phases:
            raise InputError(f"{name} is a whole number, so it can only go to infinity, in a model with no phases")
        model = with_real_parameter(model, known[name])
    free = next(parameter for parameter in model.parameters if parameter.name == name)
    if name in given_values(model, parameters, with_defaults=False):
        raise InputError(f"{name} is what moves; give it no value")
    output = matching(output, known_names(model))
    if uses_boundary(model, read_quantity(output, known_names(model))):
        raise InputError("a boundary has equations of its own; expand its own model, such as svm-threshold")
    given = {key: value for key, value in given_values(model, parameters, not symbolic).items() if key != name}
    return ExpansionRequest(
        _in_tails(with_quantities(model, (output,)), output), output, free, point, side, given, terms
    )


def _in_tails(model: Model, output: str) -> Model:
    """A model of typed formulas, with each difference such as 1 - Φ(x) written so that it has digits for large x."""
    if model.experiment is not None or model.phases:
        return model
    outputs = {**model.outputs, output: in_tails(model.outputs[output])}
    equations = {name: equation(*map(in_tails, stated.args)) for name, stated in model.equations.items()}
    if outputs == dict(model.outputs) and equations == dict(model.equations):
        return model
    return replace(model, outputs=outputs, equations=equations)


def _read_point(model: Model, free: Variable, text: str) -> tuple[Expr, int]:
    """The point and the side: 1 from above and -1 from below, or else the sign of an infinite point."""
    side = {"+": 1, "-": -1}.get(text[-1], 0)
    if side:
        text = text[:-1].strip()
    domain = free.domain
    if text in model.boundaries:
        if not side:
            raise InputError(f"say from which side: {text}- or {text}+")
        boundary = model.boundaries[text]
        formulas = (*boundary.equations.values(), *boundary.outputs.values(), *deciding_formulas(boundary))
        if any(formula.has(free.symbol) for formula in formulas):
            raise InputError(f"{text} itself moves with {free.name}; give the place that derive boundary finds")
        return sp.Symbol(text, real=True), side
    if text.lstrip("+-").lower() in ("inf", "infinity", "∞", "oo"):
        side = -1 if text.startswith("-") else 1
        point = side * sp.oo
        is_reached = point in (domain.start, domain.end)
    else:
        with naming(free.name):
            point = exact_value(text)
        if not side:
            side = -1 if point == domain.end else 1
        far_end = domain.end if side > 0 else domain.start
        is_reached = contains(domain.closure, point) and point != far_end
    if not is_reached:
        raise InputError(f"{free.name} is in {to_text(domain)}, so it cannot come to {text} from that side")
    return point, side
