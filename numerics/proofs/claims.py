"""Claims: comparisons among a model's outputs, its parameters and their derivatives."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from derive.errors import InputError, quoted
from derive.terms.parser import parse_chain
from derive.terms.term import Term, symbol

MAX_ORDER = 3


class Claim(NamedTuple):
    """Its symbols are named as the parameters and outputs are. `varied` are those of its derivatives."""

    text: str
    chains: tuple[tuple[tuple[Term, ...], tuple[str, ...]], ...]
    varied: frozenset[Term]

    @property
    def comparisons(self) -> list[Term]:
        pairs = (zip(signs, sides, sides[1:], strict=False) for sides, signs in self.chains)
        return [Term(*link) for chain in pairs for link in chain]


def _order(term: Term) -> int:
    return max((1 + _order(slope.args[0]) for slope in term.find("diff")), default=0)


def read_claim(text: str, is_whole: Mapping[str, bool], outputs: Collection[str]) -> Claim:
    """Chains of comparisons, joined by `and`. `is_whole` says it of each parameter."""
    if not isinstance(text, str):
        raise InputError(f'{quoted(text)} is not a claim; write one as text, such as "error < 1/4"')
    names, chains = {name: symbol(name) for name in (*outputs, *is_whole)}, []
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
