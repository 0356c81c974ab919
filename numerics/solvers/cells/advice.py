"""Advice for the search of `verify`, from a cell on which the claim could be neither proved nor refuted.

`verify` proves a claim, such as `error < 0.2`, for all parameter values in a box. The claim is about the root of a
model's equations, whose variables are the *unknowns*. The search divides the box into smaller ones, the *cells*. On
each, the proof checker tries to *enclose* the root and the claim's formulas, that is, to bound them by intervals, and a
`Finding` is its report. Where the intervals are too wide, the cell is halved. `closeness_of` says which cell to try
next, since a counterexample is likeliest where the claim holds most narrowly. `blame_for` says which parameter's range
to halve. Neither affects what is proved.

The checker encloses each formula by Taylor's formula about the cell's centre. The formula's *Taylor form* is the list
of its derivatives, in the parameters that have ranges and in the unknowns. The checker deals with the linear terms
well, so an enclosure is too wide mainly through the terms of higher order. If the parameters a and b lie within w_a and
w_b of the centre, a term c·Δa·Δb can be as large as |c|·w_a·w_b. That size is added to the *blame* of both a and b,
with the derivative as c: this rough measure leaves out Taylor's factorials. A parameter's total is called its share.
Where the checker used Taylor models instead, `curved` gives the shares.
"""

import math
from collections.abc import Container, Sequence
from functools import lru_cache

from flint import arb

from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.proofs.judge import Finding
from numerics.proofs.offset_graph import Index, indices_up_to
from numerics.proofs.sites import Outcome
from numerics.solvers.cells.curved import shares_in_tube


def closeness_of(finding: Finding) -> float:
    """The least margin by which the claim's comparisons hold at the cell's centre; 0 if that is not known."""
    # The `obstacle` says what left the cell undecided, and its `outcome` is the checker's failed attempt.
    if finding.obstacle is None or finding.obstacle.outcome is None:
        return 0.0
    return margin_at_centre(finding.obstacle.outcome)


def margin_at_centre(outcome: Outcome) -> float:
    """The same for the comparisons that were asked of one root."""
    at_centre = dict(zip(outcome.prepared.encloser.terms, outcome.enclosure.at_centre, strict=False))
    margins = []
    for term, _ in outcome.prepared.asked:
        if term.op != "holds":
            continue
        # A comparison is stored as the gap between its sides, with the signs that the gap may have.
        gap = float(at_centre[term.args[0]])
        if not math.isnan(gap):
            margins.append(_margin(gap, allowed_signs=term.value))
    return min(margins, default=0.0)


def _margin(gap: float, allowed_signs: Container[int]) -> float:
    """How far a gap is on its allowed side of 0. The margin is negative on the wrong side."""
    if 1 in allowed_signs:
        return gap
    if -1 in allowed_signs:
        return -gap
    return -abs(gap)


def blame_for(finding: Finding) -> dict[str, float]:
    """By parameter, how much its range adds to the enclosure that was too wide. It is empty if nothing is known."""
    obstacle = finding.obstacle
    if obstacle is None:
        return {}
    outcome = obstacle.outcome
    if outcome is None:  # there is no Taylor form, so all the parameters that have ranges get equal blame
        return dict.fromkeys(obstacle.ranged, 1.0)
    with working_precision(outcome.root.bits):
        widths = [float(ball.abs_upper()) for ball in outcome.site.place().offsets]
        if outcome.root.is_curved:
            shares = shares_in_tube(outcome.enclosure, _doubtful_form(outcome, obstacle.doubt))
        elif outcome.enclosure.values is None:
            shares = _shares_in_root(outcome, widths)
        else:
            form = _doubtful_form(outcome, obstacle.doubt)
            shares = [] if form is None else _shares(outcome, form, widths)
    names = (name.value for name, (lower, upper) in outcome.site.box.items() if lower is not upper)
    return dict(zip(names, shares, strict=False))


def _shares_in_root(outcome: Outcome, widths: Sequence[float]) -> list[float]:
    """Where the root itself was not enclosed: the shares for the unknown that strays most, relative to its size."""
    by_unknown = []
    for form, centre in zip(outcome.enclosure.forms, outcome.root.centre, strict=False):
        scale = 1 + abs(float(centre))
        by_unknown.append([share / scale for share in _shares(outcome, form, widths)])
    return max(by_unknown, key=sum, default=[])


def _doubtful_form(outcome: Outcome, doubt: Term | None) -> Sequence[arb] | None:
    """The Taylor form of the gap between the sides of `doubt`, the undecided comparison; or else the last form."""
    forms = outcome.enclosure.forms
    if doubt is not None and doubt.args:
        return dict(zip(outcome.prepared.encloser.terms, forms, strict=False)).get(doubt.args[0])
    return forms[-1] if forms else None


@lru_cache(maxsize=64)
def _curved_terms(order: int, axes: int, size: int) -> list[tuple[int, Index]]:
    """The position and the index of each term of a Taylor form that has no unknown, and a degree of 2 or more.

    An index lists a term's variables in rising order, so (0, 0, 1) is Δ₀²·Δ₁. The first `axes` variables are the
    parameters that have ranges, and `size` unknowns follow.
    """
    indices = enumerate(indices_up_to(order, axes + size))
    return [(place, index) for place, index in indices if len(index) > 1 and index[-1] < axes]


def _shares(outcome: Outcome, form: Sequence[arb], widths: Sequence[float]) -> list[float]:
    """For each range, the total size on the cell of the form's nonlinear terms in that parameter."""
    shares = [0.0] * len(widths)
    for place, index in _curved_terms(outcome.root.order, len(widths), outcome.prepared.encloser.size):
        size = float(form[place].abs_upper()) * math.prod([widths[axis] for axis in index])
        for axis in index:
            shares[axis] += size
    return shares
