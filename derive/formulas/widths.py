"""An estimate of how wide some LaTeX mathematics is in a display, without running LaTeX.

It decides where long formulas are broken into lines, and how tables are laid out. The text is cut into tokens, and
their widths are added up: a fraction is as wide as its wider part, and a subscript or a superscript is scaled down.
Widths are in hundredths of an em of the font Computer Modern, and the estimate errs on the wide side.
"""

import re
from collections.abc import Iterator

# A sized bracket, the start or end of an environment, a command, or one character.
_TOKEN = re.compile(r"\\(?:left|right|Bigl|Bigr)(?:\\[A-Za-z]+|\\.|.)|\\(?:begin|end)\{\w+\}|\\[A-Za-z]+\*?|\\.|\S")
_STYLES = ("mathrm", "mathbb", "mathcal", "mbox", "text", "hat", "tilde", "bar", "boldsymbol", "operatorname")
_WIDTHS = {
    **dict.fromkeys((rf"\{style}" for style in (*_STYLES, "operatorname*")), 0),
    **dict.fromkeys(("+", "-", r"\times", r"\cdot"), 122),
    **dict.fromkeys(("=", "<", ">", r"\sim", r"\leq", r"\geq", r"\to"), 135),
    **dict.fromkeys((r"\sum", r"\int", r"\min", r"\max", r"\exp", r"\log", r"\cdots", r"\ldots"), 185),
    r"\!": -17,
    r"\,": 17,
    r"\;": 28,
    r"\quad": 100,
    r"\qquad": 200,
    r"\sqrt": 100,
    r"\infty": 100,
    ",": 45,
    **dict.fromkeys("mMW", 100),
}
# The widths of the tokens that are not listed above.
_CAPITAL = 78
_COMMAND = 62
_CHARACTER = 53
_SIZED_BRACKET = 75

_ENVIRONMENT_MARGIN = 200
_FRACTION_MARGIN = 30
_SCRIPT_PERCENT = 78


def width_of(latex: str) -> int:
    return _group(iter(_TOKEN.findall(latex)))


def _group(tokens: Iterator[str]) -> int:
    """The width of the tokens up to the end of the group or environment. Of several lines, the widest counts."""
    widest = 0
    line = 0
    for token in tokens:
        if token == "}" or token.startswith(r"\end"):
            break
        if token == r"\\":
            widest = max(widest, line)
            line = 0
        else:
            line += _item(token, tokens)
    return max(widest, line)


def _item(token: str, tokens: Iterator[str]) -> int:
    """The width of a token with any arguments, which it takes from the `tokens` that follow."""
    if not token:
        return 0
    if token == "{":
        return _group(tokens)
    if token.startswith(r"\begin"):
        return _group(tokens) + _ENVIRONMENT_MARGIN
    if token in (r"\frac", r"\binom"):
        top = _item(next(tokens, ""), tokens)
        bottom = _item(next(tokens, ""), tokens)
        return max(top, bottom) + _FRACTION_MARGIN
    if token in ("^", "_"):
        return _SCRIPT_PERCENT * _item(next(tokens, ""), tokens) // 100
    if token.startswith((r"\left", r"\right", r"\Big")):
        return _SIZED_BRACKET
    if token in _WIDTHS:
        return _WIDTHS[token]
    if token.lstrip("\\")[:1].isupper():
        return _CAPITAL
    return _COMMAND if len(token) > 1 else _CHARACTER
