"""Typed text cut into numbers, names and signs."""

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
    kind: Literal["number", "name", "sign", "end"]
    text: str


def spell_name(name: str) -> str:
    """The ASCII spelling of a name: `δ` is `delta` and `π₁` is `pi1`."""

    def spell(letter: re.Match[str]) -> str:
        words = unicodedata.name(letter[0], "?").split()
        word = words[-1].lower().replace("lamda", "lambda")
        return word.capitalize() if "CAPITAL" in words else word

    return _GREEK.sub(spell, unicodedata.normalize("NFKC", name).strip())


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have {MAX_LENGTH:,} characters, not {len(text):,}; shorten it")
    # Superscripts go first: normalisation would turn 10² into 102.
    plain = unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^(\g<0>)", text.replace("\ufeff", "")))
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
