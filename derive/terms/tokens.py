"""The first step in reading a typed formula: its text is cut into numbers, names and signs, for `derive.terms.parser`.

A "sign" is an operator, a comparison, a bracket or a comma. Unicode spellings become ASCII ones, so that `δ²−1` gives
the same tokens as `delta^(2)-1`.
"""

import re
import unicodedata
from typing import Literal, NamedTuple

from derive.errors import InputError, quoted

MAX_LENGTH = 10_000

_SIGNS = {"−": "-", "–": "-", "·": "*", "⋅": "*", "×": "*", "÷": "/", "≤": "<=", "≥": ">=", "∞": " inf "}
_SUPERSCRIPTS = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_GREEK = re.compile("[Α-Ωα-ω]")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[A-Za-z][A-Za-z0-9_]*|[Α-Ωα-ω](?:[0-9]+|_[A-Za-z0-9]+)?)
      | (?P<sign>\*\*|<=|>=|==|[-+*/^(),|<>=\[\]])
    )""",
    re.VERBOSE,
)


class Token(NamedTuple):
    """A number, a name or a sign, with its ASCII text. The token of kind "end" follows the last of them."""

    kind: Literal["number", "name", "sign", "end"]
    text: str


def spell_name(name: str) -> str:
    """The ASCII spelling of a name: `δ` is `delta` and `π₁` is `pi1`."""

    def spell(letter: re.Match[str]) -> str:
        words = unicodedata.name(letter[0], "?").split()  # as in GREEK SMALL LETTER LAMDA
        word = words[-1].lower().replace("lamda", "lambda")
        return word.capitalize() if "CAPITAL" in words else word

    return _GREEK.sub(spell, unicodedata.normalize("NFKC", name).strip())


def tokenize(text: str) -> list[Token]:
    """The tokens of a formula, closed by an "end" token. A stray character raises `InputError`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have {MAX_LENGTH:,} characters, not {len(text):,}; shorten it")
    plain = text.replace("\ufeff", "")  # a byte order mark
    # Superscripts go first: normalisation would turn 10² into 102.
    plain = _SUPERSCRIPTS.sub(r"^(\g<0>)", plain)
    plain = unicodedata.normalize("NFKC", plain)
    plain = plain.translate(str.maketrans(_SIGNS)).rstrip()
    if any(unicodedata.decomposition(letter).startswith("<fraction>") for letter in text):
        raise InputError(f"cannot read {quoted(text)}: write fractions with a slash, as in 1/2")
    tokens: list[Token] = []
    position = 0
    while position < len(plain):
        match = _TOKEN.match(plain, position)
        if match is None:
            stray = plain[position:].lstrip()[0]
            raise InputError(f"cannot read {quoted(text)}: remove the character {stray!r}")
        if match["number"]:
            tokens.append(Token("number", match["number"]))
        elif match["name"]:
            tokens.append(Token("name", spell_name(match["name"])))
        else:
            tokens.append(Token("sign", match["sign"].replace("**", "^")))
        position = match.end()
    return [*tokens, Token("end", "")]
