"""The value `0+` of a parameter, which asks for the limit as that parameter falls to 0.

The limit can differ from the value at 0. With fewer samples than features, ridge regression has many best fits at
lambda = 0, while at `0+` it has the one of least norm. So `0+` is read here, before any other value. It is replaced by
0, and the model by one whose `vanishing` field names the parameter. In that model, the value 0 of this parameter stands
for the limit.
"""

import re
from collections.abc import Sequence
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
    """Replace `0+` by 0 in the parameters.

    If there was one, also replace the model by one in which 0 means the limit.
    """
    plain: dict[Any, Any] = dict(parameters) if hasattr(parameters, "items") else {}
    limits = []
    for key, given in plain.items():
        entries = _entries_of(given)
        if not entries:
            continue
        if any(map(_is_from_above, entries)):
            if any(str(entry).strip() in ("0", "0.0") for entry in entries):
                raise InputError(f"{key} has both 0 and 0+; ask for them in separate tables")
            limits.append(matching(key, model.symbols))
        values = ["0" if _is_from_above(entry) else entry for entry in entries]
        plain[key] = ",".join(values) if isinstance(given, str) else values
    if not limits:
        return model, parameters
    if len(limits) > 1:
        raise InputError("the order of two limits can matter; give 0+ to one parameter")
    (name,) = limits
    if name not in model.symbols:  # in a table of several models, the parameter may belong to another
        return model, plain
    return _from_above(model, name), plain


def _entries_of(given: Any) -> Sequence[Any]:
    """The entries of a text such as "0+,1,2", or a Python list. Any other value has none, since it cannot hold `0+`."""
    if isinstance(given, str):
        return given.split(",")
    if isinstance(given, list | tuple):
        return given
    return ()


def _is_from_above(entry: Any) -> bool:
    return isinstance(entry, str) and _FROM_ABOVE.fullmatch(entry) is not None


def require_continuity(model: Model, term: Term) -> None:
    """Raise `Unsettled` if a formula in the outputs may jump on the way to `0+`.

    Such a formula's limit does not follow from the outputs' limits. If mse falls to 0, then step(mse) has the limit 1,
    which is not its value at mse = 0.
    """
    still = {parameter.name for parameter in model.parameters} - {model.vanishing}
    if any(may_jump(term, name) for name in term.symbols if name.value not in still):
        raise Unsettled(f"{text_of(term)} may jump, so its limit does not follow from those of its parts")


@lru_cache(maxsize=32)
def _from_above(model: Model, name: str) -> Model:
    """The model in which the value 0 of the parameter `name` stands for the limit from above."""
    require(model, Ability.LIMIT)
    assert model.source is not None
    limit = model.source.from_above(model, name)
    # A model's `source` is its definition, and its `ends` is what derives it again at an end of a domain, here at 0.
    # That derivation starts from the model's file (`with_ends`), so any outputs that the user has added to the file's
    # own are put back by `with_quantities`.
    of_the_file = model.source.from_above(model.source.with_ends(model), name)
    return replace(limit, ends=with_quantities(of_the_file, tuple(model.outputs)).ends)
