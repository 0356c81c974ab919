"""What an unsettled cell says about where to look next."""

import math
from collections.abc import Sequence
from functools import lru_cache

from flint import arb

from derive.terms.precision import working_precision
from numerics.proofs.judge import Finding
from numerics.proofs.offset_graph import Index, indices_up_to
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
        widths = [float(ball.abs_upper()) for ball in outcome.site.place().offsets]
        if enclosure.values is None:
            rows = zip(enclosure.forms, outcome.root.centre, strict=False)
            each = ([share / (1 + abs(float(x))) for share in _shares(outcome, form, widths)] for form, x in rows)
            shares = max(each, key=sum, default=[])
        else:
            forms = dict(zip(outcome.prepared.encloser.terms, enclosure.forms, strict=False))
            form = forms.get(doubt.args[0]) if doubt is not None and doubt.args else [None, *enclosure.forms][-1]
            shares = [] if form is None else _shares(outcome, form, widths)
    names = (name.value for name, (lower, upper) in outcome.site.box.items() if lower is not upper)
    return dict(zip(names, shares, strict=False))


@lru_cache(maxsize=64)
def _curved_terms(order: int, axes: int, size: int) -> list[tuple[int, Index]]:
    """The places in a Taylor form of the terms that are in the ranges alone, and not linear."""
    return [
        (k, index) for k, index in enumerate(indices_up_to(order, axes + size)) if len(index) > 1 and index[-1] < axes
    ]


def _shares(outcome: Outcome, form: Sequence[arb], widths: Sequence[float]) -> list[float]:
    """The sizes of a Taylor form's curved terms, by the ranges that they are in."""
    shares = [0.0] * len(widths)
    for place, index in _curved_terms(outcome.root.order, len(widths), outcome.prepared.encloser.size):
        size = float(form[place].abs_upper()) * math.prod([widths[axis] for axis in index])
        for axis in index:
            shares[axis] += size
    return shares
