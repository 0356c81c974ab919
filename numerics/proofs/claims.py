"""Reading a claim: the statement that `verify` is to prove or refute, such as "0 < error < 1/4 and mu > 0".

A claim is one or more chains of comparisons, joined by `and`. The sides are formulas in a model's outputs, its
parameters and `diff(quantity, parameter)`. Each side becomes a `Term`, the tree of a formula exactly as the user wrote
it. Nothing is simplified here, since a claim also fails where one of its parts does not exist: mu/mu > 0 is false at mu
= 0. The search for a proof and the checker of a certificate both read the claim with `read_claim`.
"""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import NamedTuple

from derive.errors import InputError, quoted
from derive.terms.parser import parse_chain
from derive.terms.term import Term, symbol

MAX_ORDER = 3
"""The highest order of derivative that a claim may take."""


class Claim(NamedTuple):
    """A claim as the user wrote it, with symbols named after the parameters and the outputs.

    Attributes:
        text: The claim, with single spaces.
        chains: Each chain's sides and signs. Those of a < b <= c are (a, b, c) and ("<", "<=").
        varied: The parameters in which the claim takes derivatives.
    """

    text: str
    chains: tuple[tuple[tuple[Term, ...], tuple[str, ...]], ...]
    varied: frozenset[Term]

    @property
    def comparisons(self) -> list[Term]:
        """The single comparisons of all the chains: a < b <= c gives a < b and b <= c."""
        found = []
        for sides, signs in self.chains:
            found += [Term(sign, left, right) for sign, (left, right) in zip(signs, pairwise(sides), strict=True)]
        return found


def order_of(term: Term) -> int:
    """How deeply the term's derivatives nest."""
    return max((1 + order_of(slope.args[0]) for slope in term.find("diff")), default=0)


def read_claim(text: str, is_whole: Mapping[str, bool], outputs: Collection[str]) -> Claim:
    """The claim in a text. `is_whole` says of each parameter whether it is a whole number."""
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
    if order_of(whole) > MAX_ORDER:
        raise InputError(f"diff may be nested {MAX_ORDER} deep; use a lower derivative")
    return Claim(" ".join(text.split()), tuple(chains), varied)
