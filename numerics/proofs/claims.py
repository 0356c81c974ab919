"""Claims: comparisons among a model's outputs, its parameters and their derivatives."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

from derive.errors import InputError, quoted
from derive.terms.parser import parse_chain
from derive.terms.term import Term, symbol

MAX_ORDER = 3


class Claim(NamedTuple):
    """A claim as it was typed, with symbols named after the parameters and the outputs.

    A chain such as a < b <= c has its sides and its signs. `varied` has the parameters of the claim's derivatives.
    """

    text: str
    chains: tuple[tuple[tuple[Term, ...], tuple[str, ...]], ...]
    varied: frozenset[Term]

    @property
    def comparisons(self) -> list[Term]:
        """Each link of each chain."""
        found = []
        for sides, signs in self.chains:
            found += [Term(sign, left, right) for sign, (left, right) in zip(signs, pairwise(sides), strict=True)]
        return found


def _order(term: Term) -> int:
    """How deeply the term's derivatives nest."""
    return max((1 + _order(slope.args[0]) for slope in term.find("diff")), default=0)


def read_claim(text: str, is_whole: Mapping[str, bool], outputs: Collection[str]) -> Claim:
    """Chains of comparisons, joined by `and`. `is_whole` says of each parameter whether it is a whole number."""
    if not isinstance(text, str):
        raise InputError(f'{quoted(text)} is not a claim; write one as text, such as "error < 1/4"')
    names = {name: symbol(name) for name in (*outputs, *is_whole)}
    chains = []
    for part in re.split(r"\band\b", text):
        if "!=" in part or "≠" in part:
            raise InputError("a claim cannot use !=; write abs(a - b) > 0")
        sides, signs = parse_chain(part, names, {"diff": ("quantity", "parameter")})
        if not signs:
            raise InputError(f'{quoted(part.strip())} compares nothing; write a claim such as "error < 1/4", in quotes')
        chains.append((tuple(sides), tuple(signs)))
    whole = Term("add", *(side for sides, _ in chains for side in sides))
    varied = frozenset(slope.args[1] for slope in whole.find("diff"))
    if not all(name.op == "symbol" and is_whole.get(name.value) is False for name in varied):
        raise InputError("diff needs a parameter that is not a whole number; write diff(output, parameter)")
    if _order(whole) > MAX_ORDER:
        raise InputError(f"diff may be nested {MAX_ORDER} deep; use a lower derivative")
    return Claim(" ".join(text.split()), tuple(chains), varied)
