"""Reads the `[outputs]` table of an estimator's model file: the user's own formulas for results, such as `E[|w|]`.

The estimator minimises a sum of losses over the samples plus a penalty on its weights w. With this table a user can ask
for the high-dimensional limit of a statistic that is not among the standard outputs (`mse` and the like). A formula may
use the parameters, the standard outputs, and two kinds of quantity:

- The unknowns of the limit's fixed-point equations. m is the overlap of w with the true weights w0, q is the mean of
  Λ·w² for the covariance's eigenvalue Λ (`Lambda`), and V is the scale of the loss's Moreau envelope. A name that ends
  in `_hat` is a Lagrange multiplier.
- Means E[...] over the fit. One over the weights may use w, w0 and `Lambda`. One over the samples may use the response
  y, the `score` (the fitted linear predictor) and t, the margin or residual that is the loss's argument.

A mean is only given a symbol here, and the derivation later turns it into an integral. Each formula is returned both
for SymPy and as a `Term`, the syntax tree as it was typed, which still shows where the formula is undefined.
"""

from collections.abc import Collection
from contextlib import nullcontext, suppress

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.errors import InputError
from derive.limits.derivation import standard_outputs
from derive.modelfiles.document import Section
from derive.modelfiles.entries import MULTIPLIERS, EntryReader
from derive.modelfiles.names import free_in, leaf
from derive.problems import symbols as s
from derive.problems.notation import Entry, split_off
from derive.problems.setting import Outputs, Setting
from derive.terms.term import HALF, ZERO, Term, symbol


def read_own_outputs(
    reader: EntryReader, section: Section, skipped: Collection[str], setting: Setting, at_zero_weights: bool = False
) -> Outputs:
    """Return the standard outputs and the user's own. Those of the user's that are `skipped` are left undefined.

    `at_zero_weights` asks for them where the fit is w = 0. Then q and V are replaced by 0 before SymPy sees the
    formula, since SymPy takes them to be positive and would turn step(q) into 1. An output that fails there is
    undefined.
    """
    standard = standard_outputs(setting)
    names = reader.names
    # The `later` outputs are built in, but are listed after the user's own.
    later = {output.name: setting.data.later_outputs()[output.name] for output in reader.later}
    unknowns = [*MULTIPLIERS, s.N]
    for overlaps in setting.data.covariates.overlaps:
        unknowns += [overlaps.q, overlaps.V, overlaps.q_hat, overlaps.V_hat]
    names.offer(unknowns)
    values = dict(reader.replacements)
    # NORM is the symbol for ‖w‖/√p, for p features.
    if at_zero_weights:
        values |= dict.fromkeys(map(leaf, (s.q, s.V, NORM)), ZERO)
    else:
        values[leaf(NORM)] = Term("power", _mean_square(reader), HALF)
    spelled = {names.expressions[symbol(name)]: formula for name, formula in (standard | later).items()}
    spelled[s.score] = _score_in_t(setting)
    terms = {}
    formulas = standard | dict.fromkeys(reader.outputs, sp.nan) | later
    for name, key in reader.outputs.items():
        if name in skipped:
            continue
        typed = names[name]  # this lookup puts the key into any message by itself
        left_undefined = suppress(InputError) if at_zero_weights else nullcontext()
        with section.at(key), left_undefined:
            term = reader.means.work_out(typed.replaced(values), of_fit=True)
            if strays := sorted(stray.value for stray in free_in(term) if stray.op == "random"):
                raise InputError(f"{strays[0]} is random; put it inside E[...]")
            formula = names.expression(term)
            _require_meaning(formula, setting)
            formulas[name] = formula.xreplace(spelled)
            terms[name] = term
    # The syntax trees in `terms` refer by name to the means, and to the unknowns that are no outputs.
    used = {name.value for term in terms.values() for name in term.symbols}
    means = {name: mean for mean, name in reader.means.over_fit.items() if name in used}
    means |= {x.name: x for x in unknowns if x.name in used - standard.keys() and names.expressions[leaf(x)] == x}
    return Outputs(formulas, {name: mean.xreplace(spelled) for name, mean in means.items()}, terms)


def _score_in_t(setting: Setting) -> Expr:
    """A sample's score in terms of the loss's argument t = offset + sign·score, where the sign is ±1."""
    offset, sign = split_off(setting.argument(s.score).xreplace({Entry(s.y): s.y}), s.score)
    return (s.t - offset) * sign


def _mean_square(reader: EntryReader) -> Term:
    """The weights' mean square: the unknown N_w, or the mean itself where the user has declared that name."""
    if reader.names.expressions.get(leaf(s.N)) == s.N:
        return leaf(s.N)
    return reader.means.work_out(reader.names.read("E[w^2]"), of_fit=True)


def _require_meaning(formula: Expr, setting: Setting) -> None:
    """Refuse an output that uses a name which has no meaning for these data."""
    if len(setting.data.covariates.overlaps) > 1:
        for shared in (s.Lambda, s.q_hat, s.V_hat, s.q_free):
            if formula.has(shared):
                raise InputError(f"each class has a {shared} of its own; use q_1, V_1, q_1_hat and their like")
    lost = {s.w0, s.Lambda, *(Symbol(name, real=True) for name in ("rho", "mse"))} & formula.free_symbols
    if lost and not setting.data.has_true_weights:
        raise InputError(f"random features have no true weights, and so no {min(lost, key=str)}; use m, q or excess")
