"""The check that each part of a data model's `sampling()` uses only what is drawn before it.

A data model describes the random data to which an estimator is fitted. Its `sampling()` is the recipe by which a
simulation draws one sample, in three stages. Each part of the recipe is a SymPy formula or a probability law, and may
use the model's parameters and the number of features p. Beyond those:

- the laws of the sample's class (`true_class`) and of any other independent `draws` may use nothing;
- a feature may use those draws, its true weight w0, and its normal part z;
- the response may use the draws and the true score u, which is the linear predictor under the true weights. If it is a
  formula and not a law, it may also use `uniform`, a uniform random number in [0, 1].

A data model may be the user's own, so a symbol that has no value at its stage is refused here by name, before it can
fail inside the simulation. A `Declared` symbol is a parameter that the user declared, and is always allowed.
"""

from collections.abc import Collection

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.laws import Law
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.problems import symbols as s
from derive.problems.data import Data, Sampling


def checked_sampling(data: Data) -> Sampling:
    """The data's `sampling()`. It is refused if a part has a symbol with no value there."""
    sampling = data.sampling()
    draws = {s.true_class: sampling.classes, **sampling.draws}
    for name, law in draws.items():
        _require_only(data, f"the law of {name}", law, ())
    _require_only(data, "the feature", sampling.feature, (*draws, s.w0, s.z))
    before_response = [*draws, s.u]
    if not isinstance(sampling.response, Law):
        before_response.append(s.uniform)
    _require_only(data, "the response", sampling.response, before_response)
    return sampling


def _require_only(data: Data, what: str, part: Expr | Law, drawn: Collection[Symbol]) -> None:
    """Refuse a `part` that uses anything but the parameters, p and the `drawn` symbols. `what` names the part."""
    formula = part.as_expression() if isinstance(part, Law) else sp.S(part)
    known = {*drawn, s.p, *data.constants, *(parameter.symbol for parameter in data.parameters)}
    strays = [name for name in formula.free_symbols - known if not isinstance(name, Declared)]
    if strays:
        allowed = ", ".join(["the parameters", "p", *map(str, drawn)])
        raise InputError(f"{type(data).__name__}.sampling(): {what} uses {min(map(str, strays))}; keep to {allowed}")
