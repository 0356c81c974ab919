"""The value `0+`, which asks for a limit from above."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.formulas.spelling import matching
from derive.limits.continuity import may_jump
from derive.model import Model
from derive.terms.term import Term
from derive.terms.text import text_of
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.support.arguments import Parameters
from numerics.support.time_limit import Unsettled

_FROM_ABOVE = re.compile(r"\s*0(\.0*)?\s*\^?[+⁺]\s*")


def with_limits(model: Model, parameters: Parameters) -> tuple[Model, Parameters]:
    """The model in which 0 stands for that limit, and the parameters with 0 for `0+`."""
    plain: dict[Any, Any] = dict(parameters) if hasattr(parameters, "items") else {}
    limits = []
    for key, given in plain.items():
        entries = given.split(",") if isinstance(given, str) else given if isinstance(given, list | tuple) else ()
        if marks := [bool(isinstance(entry, str) and _FROM_ABOVE.fullmatch(entry)) for entry in entries]:
            if any(marks) and any(str(entry).strip() in ("0", "0.0") for entry in entries):
                raise InputError(f"{key} has both 0 and 0+; ask for them in separate tables")
            values = ["0" if mark else entry for mark, entry in zip(marks, entries, strict=True)]
            plain[key] = ",".join(values) if isinstance(given, str) else values
            if any(marks):
                limits.append(matching(key, model.symbols))
    if not limits:
        return model, parameters
    if len(limits) > 1:
        raise InputError("the order of two limits can matter; give 0+ to one parameter")
    return (_from_above(model, limits[0]) if limits[0] in model.symbols else model), plain


def require_continuity(model: Model, term: Term) -> None:
    """The limits of a formula's parts give its own limit at `0+` only if it has no jump in what moves on the way."""
    still = {parameter.name for parameter in model.parameters} - {model.vanishing}
    if any(may_jump(term, name) for name in term.symbols if name.value not in still):
        raise Unsettled(f"{text_of(term)} may jump, so its limit does not follow from those of its parts")


@lru_cache(maxsize=32)
def _from_above(model: Model, name: str) -> Model:
    require(model, Ability.LIMIT)
    assert model.source is not None
    limit = model.source.from_above(model, name)
    # The model may have further outputs, which its file does not. What is derived afresh needs those too.
    of_the_file = model.source.from_above(model.source.with_ends(model), name)
    return replace(limit, ends=with_quantities(of_the_file, tuple(model.outputs)).ends)
