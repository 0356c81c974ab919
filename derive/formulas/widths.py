"""About how wide LaTeX mathematics is in a display, in hundredths of an em of Computer Modern. It errs wide."""

import re
from collections.abc import Iterator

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
_SCRIPT_PERCENT = 78


def width_of(latex: str) -> int:
    return _group(iter(_TOKEN.findall(latex)))


def _group(tokens: Iterator[str]) -> int:
    """Up to the closing brace. Of several lines, the widest counts."""
    widest = total = 0
    for token in tokens:
        if token == "}" or token.startswith(r"\end"):
            break
        widest, total = (max(widest, total), 0) if token == r"\\" else (widest, total + _one(token, tokens))
    return max(widest, total)


def _one(token: str, tokens: Iterator[str]) -> int:
    if token == "{" or token.startswith(r"\begin"):
        return _group(tokens) + 200 * (token != "{")
    if token in (r"\frac", r"\binom"):
        return max(_one(next(tokens, ""), tokens), _one(next(tokens, ""), tokens)) + 30
    if token in "^_":
        return _SCRIPT_PERCENT * _one(next(tokens, ""), tokens) // 100 if token else 0
    if token.startswith((r"\left", r"\right", r"\Big")):
        return 75
    return _WIDTHS.get(token, 78 if token.lstrip("\\")[0:1].isupper() else 62 if len(token) > 1 else 53)
