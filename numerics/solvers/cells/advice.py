"""What an unsettled cell says about where to look next."""

import math
from collections.abc import Sequence

from flint import arb

from derive.terms.precision import working_precision
from numerics.proofs.judge import Finding
from numerics.proofs.offset_graph import indices_up_to
from numerics.proofs.sites import Outcome


def closeness_of(finding: Finding) -> float:
    """The least margin by which the claim holds at the cell's centre; 0 if that is not known."""
    if finding.obstacle is None or (outcome := finding.obstacle.outcome) is None:
        return 0.0
    at_centre = dict(zip(outcome.prepared.encloser.terms, outcome.enclosure.at_centre, strict=False))
    gaps = ((float(at_centre[term.args[0]]), term.value) for term, _ in outcome.prepared.asked if term.op == "holds")
    margins = (gap if 1 in signs else -gap if -1 in signs else -abs(gap) for gap, signs in gaps if not math.isnan(gap))
    return min(margins, default=0.0)


def blame_for(finding: Finding) -> dict[str, float]:
    """Each range's share of what made an enclosure too wide."""
    if (obstacle := finding.obstacle) is None or (outcome := obstacle.outcome) is None:
        return {} if obstacle is None else dict.fromkeys(obstacle.ranged, 1.0)
    enclosure, doubt = outcome.enclosure, obstacle.doubt
    with working_precision(outcome.root.bits):
        if enclosure.values is None:
            rows = zip(enclosure.forms, outcome.root.centre, strict=False)
            each = ([share / (1 + abs(float(x))) for share in _shares(outcome, form)] for form, x in rows)
            shares = max(each, key=sum, default=[])
        else:
            forms = dict(zip(outcome.prepared.encloser.terms, enclosure.forms, strict=False))
            form = forms.get(doubt.args[0]) if doubt is not None and doubt.args else [None, *enclosure.forms][-1]
            shares = [] if form is None else _shares(outcome, form)
    names = (name.value for name, (lower, upper) in outcome.site.box.items() if lower is not upper)
    return dict(zip(names, shares, strict=False))


def _shares(outcome: Outcome, form: Sequence[arb]) -> list[float]:
    """The sizes of a Taylor form's curved terms, by the ranges that they are in."""
    widths = [float(ball.abs_upper()) for ball in outcome.site.place().offsets]
    shares = [0.0] * len(widths)
    indices = indices_up_to(outcome.root.order, len(widths) + outcome.prepared.encloser.size)
    for index, coefficient in zip(indices, form, strict=True):
        for axis in index if len(index) > 1 and max(index) < len(widths) else ():
            shares[axis] += float(coefficient.abs_upper()) * math.prod(widths[each] for each in index)
    return shares
