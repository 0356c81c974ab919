"""What a certificate of a best value, or of a list of phase boundaries, states: in words, for `derive check`.

The words are made from the numbers that the checker has used, and no text in the file is repeated. Every bound is
rounded outwards, so what is printed follows from what was proved.
"""

from derive.formulas.expressions import to_sympy
from derive.terms.algebra import add, multiply, subtract
from derive.terms.balls import enclose_to
from derive.terms.precision import at_precision, bits_for, magnitude_bits
from derive.terms.term import MINUS_ONE, Term
from numerics.proofs.certificate import OpenEnds
from numerics.proofs.optimum import Optimum
from numerics.proofs.phase_line import PhaseLine
from numerics.results.boxes import written
from numerics.support.decimals import significant
from numerics.support.exact import to_mpf

_MOST_DIGITS = 10_000
_SPARE_DIGITS = 2
_BITS_PER_DIGIT = 3.32


def _between(lower: Term, upper: Term) -> str:
    """An interval that holds two numbers, with a few more digits than they share: "= 2", or "in 1.98..2.03"."""
    if lower is upper:
        return f"= {written(to_sympy(lower))}"
    size = max(magnitude_bits(enclose_to(end, 16)) for end in (lower, upper))
    shared_bits = size - magnitude_bits(enclose_to(subtract(upper, lower), 16))
    digits = int(min(max(0, shared_bits) / _BITS_PER_DIGIT, _MOST_DIGITS)) + _SPARE_DIGITS
    bits = bits_for(digits) + 32
    first, last = (enclose_to(end, bits) for end in (lower, upper))
    least, greatest = at_precision(bits, lambda: (to_mpf(first.lower()), to_mpf(last.upper())))
    return f"in {significant(least, digits, 'down')}..{significant(greatest, digits, 'up')}"


def _leaving_out(open_ends: OpenEnds) -> str:
    return "".join(f"; {name} = {written(to_sympy(value))} is left out" for name, value in open_ends)


def optimum_in_words(optimum: Optimum) -> str:
    """For example, "the least error is in 0.099..0.100; it is taken only at one place, with tau in 1.3..1.4"."""
    value = _between(optimum.lower, optimum.upper)
    if optimum.sign < 0:
        value = _between(multiply(MINUS_ONE, optimum.upper), multiply(MINUS_ONE, optimum.lower))
    places = []
    for name, (lower, upper) in optimum.box.items():
        centre, _ = optimum.place[name]
        if name in optimum.radii:
            radius = optimum.radii[name]
            places.append(f"{name} {_between(subtract(centre, radius), add(centre, radius))}")
        elif lower is not upper:
            places.append(f"{name} {_between(centre, centre)}")
    where = " and ".join(places) or "the one point"
    taken = f"at {where}, and may be elsewhere too" if optimum.core is None else f"at one place only, with {where}"
    extreme = "least" if optimum.sign > 0 else "greatest"
    among = ", wherever it has a value," if optimum.where_defined else ""
    sentence = f"the {extreme} {optimum.output} in the box{among} is {value.removeprefix('= ')}; it is taken {taken}"
    return sentence + _leaving_out(optimum.open_ends)


def phase_line_in_words(line: PhaseLine) -> str:
    """For example, "the phase is separable, then inseparable from a delta in 3.70..3.71, and has no other change"."""
    first, *later = line.stretches
    steps = [
        f", then {stretch.phase} beyond one {line.free} {_between(*change.enclosure)}"
        for stretch, change in zip(later, line.changes, strict=True)
    ]
    ending = ", and has no other change" if steps else " throughout"
    return f"along {line.free} the phase is {first.phase}{''.join(steps)}{ending}{_leaving_out(line.open_ends)}"
