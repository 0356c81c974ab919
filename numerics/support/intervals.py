"""`Interval`, a closed range of a parameter with exact ends, and the reading of one from text such as "0.5..2".

A claim is proved over such ranges, and a search or an optimization moves a parameter within one.
"""

import re
from dataclasses import dataclass
from typing import Any

from sympy import Expr

from derive.errors import InputError, naming, quoted
from derive.formulas.printing import to_text
from derive.formulas.trees import proved_sign
from derive.formulas.values import exact_value
from derive.model import Variable
from numerics.support.arguments import check_domain, read_value


@dataclass(frozen=True, init=False)
class Interval:
    """Every value between two ends, both included. The text "lo..hi" means the same.

    Args:
        lower: The least value, given like a parameter's.
        upper: The greatest.

    Raises:
        InputError: An end is not a finite number, or the ends are in the wrong order.

    >>> print(Interval(0.5, "sqrt(2)"))
    1/2..sqrt(2)
    """

    lower: Expr
    upper: Expr

    def __init__(self, lower: Any, upper: Any) -> None:
        object.__setattr__(self, "lower", exact_value(lower))
        object.__setattr__(self, "upper", exact_value(upper))
        if proved_sign(self.upper - self.lower) not in (0, 1):
            raise InputError(f"{self} is empty; put the lower end first")

    def __str__(self) -> str:
        return f"{to_text(self.lower)}..{to_text(self.upper)}"


def is_interval(given: Any) -> bool:
    """Whether the user means a range, and not a single value."""
    return isinstance(given, Interval) or (isinstance(given, str) and ".." in given)


def as_interval(given: Any) -> Interval:
    """An `Interval` as it is, or one that is read from the text "lo..hi"."""
    if isinstance(given, Interval):
        return given
    ends = re.split(r"\.\.", given)
    if len(ends) != 2 or "..." in given or not all(end.strip() for end in ends):
        raise InputError(f"{quoted(given)} is not an interval; write lo..hi, such as 0.5..2")
    return Interval(*ends)


def read_interval(parameter: Variable, given: Any) -> Interval:
    """Read a range, and check it against the parameter's domain.

    The text "[lo, hi]" is accepted too. A single value v gives the range v..v.
    """
    if isinstance(given, str):
        bracketed = re.fullmatch(r"\s*\[([^,]+),([^,]+)\]\s*", given)
        if bracketed:
            given = "..".join(end.strip() for end in bracketed.groups())
    if not is_interval(given):
        value = read_value(parameter, given)
        return Interval(value, value)
    with naming(parameter.name):
        interval = as_interval(given)
    return Interval(check_domain(parameter, interval.lower), check_domain(parameter, interval.upper))
