"""Everyday spellings, rewritten into the strict grammar that the parser and the checker read.

Only what has one plain reading is rewritten, and a name that the user has declared is left alone.
"""

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from itertools import groupby, pairwise

from sympy.printing.latex import greek_letters_set

from derive.errors import InputError, quoted
from derive.terms.parser import CONSTANTS, FUNCTION_NAMES
from derive.terms.tokens import MAX_LENGTH, spell_name

_SIGNS = str.maketrans({
    **dict.fromkeys("‐‑‒—﹣", "-"), **dict.fromkeys("∗∙•✕", "*"), **dict.fromkeys("⁄∕", "/"), "∣": "|",
    **dict.fromkeys("≦⩽", "<="), **dict.fromkeys("≧⩾", ">="), "𝒩": "N", "𝔼": "E", "\u200b": "", "\u2061": "",
})  # fmt: skip
_COMMANDS = {
    **dict.fromkeys(("left", "right", "big", "Big", "bigl", "bigr", "Bigl", "Bigr", "displaystyle"), ""),
    **dict.fromkeys(("quad", "qquad", ",", ";", ":", "!", " "), " "),
    **dict.fromkeys(("vert", "lvert", "rvert", "mid"), "|"),
    **dict.fromkeys(("le", "leq", "leqslant"), "<="),
    **dict.fromkeys(("ge", "geq", "geqslant"), ">="),
    "cdot": "*", "times": "*", "div": "/", "infty": " inf ", "lt": "<", "gt": ">", "{": "(", "}": ")", "%": "%",
}  # fmt: skip
_LETTERS = {"varepsilon": "epsilon", "varphi": "phi", "vartheta": "theta", "varrho": "rho", "ell": "l"}
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TWO_READINGS = {
    r"(?<![\w.^{])[0-9]+\s*\\[td]?frac\s*(?:\{[0-9]+\}|[0-9])\s*(?:\{[0-9]+\}|[0-9])": "put + or * before the fraction",
    r"/\s*[₀-₉]": "write fractions with a slash, as in 1/2, and powers as in x^(1/2)",
    r"\^\s*\+[A-Za-z(]|\^\s*-\s*[-+]": "write a positive part as max(0, x), and a signed power as in x^(-2)",
    r"\b(?:np|numpy|torch)\.sinc\b": "that is sinc(pi*x) here, where sinc(x) is sin(x)/x",
}
_GROUP = r"\s*(?:\{([^{}]*)\}|(\\[A-Za-z]+|[A-Za-z0-9]))"
_FONT = re.compile(r"\\(?:mathrm|mathcal|mathbb|mathit|mathsf|text|operatorname)" + _GROUP)
# In a TOML string with double quotes, \f, \t, \b and \r have already been read as control characters.
_LOST = re.compile("\f(?=rac)|\t(?=(?:au|heta|imes|frac)(?![a-z]))|\b(?=eta)|\r(?=ho|ight|vert)")
_NAME = r"(?<![A-Za-z_])(?<![A-Za-z_][0-9])(?<![A-Za-z_][0-9]{2})[A-Za-z][A-Za-z0-9_]*"

_SYNONYMS = {
    "relu": "max(0, {0})", "log10": "(log({0})/log(10))", "log2": "(log({0})/log(2))", "log1p": "log(1 + ({0}))",
    "pow": "(({0})^({1}))", "power": "(({0})^({1}))", "square": "(({0})^2)", "expit": "sigmoid({0})",
    "arctan": "atan({0})", "sgn": "sign({0})", "fabs": "abs({0})",
    "maximum": "max({0}, {1})", "minimum": "min({0}, {1})",
}  # fmt: skip
_LIKELY = {
    **dict.fromkeys(("cdf", "normcdf", "pnorm", "ndtr"), "Phi, the normal distribution function, whose density is phi"),
    **dict.fromkeys(("pdf", "normpdf", "dnorm"), "phi, the normal density, whose distribution function is Phi"),
    **dict.fromkeys(("heaviside", "indicator"), "step, which is 0 at 0"),
    **dict.fromkeys(("if", "ifelse", "where"), "piecewise(value, condition, otherwise)"),
    "hinge": "max(0, 1 - t)",
    "logistic": "the function sigmoid(t), or the loss softplus(-t)",
    "gaussian": "normal(mean, deviation)",
}


class ReadAs(UserWarning):
    """Says how something was read that a habit from another tool could have meant otherwise."""


def say_how_read(message: str) -> None:
    warnings.warn(message, ReadAs, stacklevel=3)


def matching(name: object, known: Iterable[str]) -> str:
    """The one known name that this is another spelling of, or else its own ASCII spelling."""

    def bare(text: str) -> str:
        return re.sub(r"[\s_{}$\\-]", "", text).casefold().replace("varepsilon", "epsilon")

    own, choices = spell_name(str(name)), list(known)
    found = {choice for choice in choices if bare(choice) == bare(own)}
    return found.pop() if own not in choices and len(found) == 1 and not own.startswith("-") else own


def plain(text: str, names: Collection[str] = (), operators: Collection[str] = ()) -> str:
    """`names` are the symbols in scope, and `operators` the further functions."""
    if len(text) > MAX_LENGTH or re.fullmatch(r"[-+0-9.e/ ]*", text):
        return text
    text = re.sub(r"^\s*\$+(.*?)\$+\s*$", r"\1", text.translate(_SIGNS), flags=re.DOTALL)
    text = _LOST.sub(lambda lost: "\\" + "ftbr"["\f\t\b\r".index(lost[0])], text)
    for pattern, remedy in _TWO_READINGS.items():
        if re.search(pattern, text):
            raise InputError(f"cannot read {quoted(text)}: {remedy}")
    text = _from_latex(_with_raised_letters(text.replace("ℓ", "ell" if "ell" in names else "l")), names)
    text = re.sub(r"\b(?:np|numpy|math|torch)\.(\w+)", lambda found: found[found[1] not in names], text)
    text = re.sub(rf"(?<![\w.])(?<![0-9.][eE][-+])({_NUMBER})\s*%(?!\s*[\w(])", r"(\1/100)", text)
    text = re.sub(r"(?<![\w.])(?<![0-9] )([½⅓⅔¼¾])", lambda found: f"({spell_name(found[1]).replace('⁄', '/')})", text)
    under_root = rf"√\s*((?:{_NUMBER}|[A-Za-z][A-Za-z0-9_]*|[Α-Ωα-ω][0-9₀-₉]*)(?![\w.(^]))?"
    text = re.sub(under_root, lambda found: f" sqrt({found[1]})" if found[1] else " sqrt", text)
    return _with_our_names(_with_positive_parts(text), names, operators)


def _with_raised_letters(text: str) -> str:
    """e⁻ᵗ is e^(-t). The parser itself reads raised whole numbers."""
    parts = []
    for is_raised, letters in groupby(text, lambda letter: unicodedata.decomposition(letter).startswith("<super>")):
        run = "".join(letters)
        lowered = unicodedata.normalize("NFKC", run)
        parts.append(f"^({lowered})" if is_raised and not re.fullmatch("−?[0-9]+", lowered) else run)
    return "".join(parts)


def _from_latex(text: str, names: Collection[str]) -> str:
    def subscripted(found: re.Match[str]) -> str:
        stem, index = found[1], found[2] or found[3]
        is_joined = spell_name(f"{stem}_{index}") not in names and spell_name(stem + index) in names
        return stem + index if is_joined else f"{stem}_{index}"

    def part(found: re.Match[str], number: int) -> str:
        return found[2 * number + 1] or found[2 * number + 2] or ""

    if "\\" in text or "{" in text:
        text = re.sub(r"(\\[td]?frac)\s*(\\[A-Za-z]+)", r"\1{\2}", re.sub(r"(?<=frac)\s+|(?<=\})\s+(?=\{)", "", text))
        text = _FONT.sub(lambda found: " " + part(found, 0), text)
        text = re.sub(r"\\hat" + _GROUP, lambda found: f" {part(found, 0)}_hat", text)
        text = re.sub(r"\\([A-Za-z]+|.)", lambda found: _command(found[1], names), text)
        text = re.sub(r"_\{(\w+|\+)\}", r"_\1", text)
        # Innermost braces first: a group that holds none can be an argument.
        while (step := _one_layer(text)) != text:
            text = step
    return re.sub(r"(?<![\w])([^\W\d_]+)_(?:\{(\w+)\}|([0-9]+))(?!\w)", subscripted, text)


def _command(name: str, names: Collection[str]) -> str:
    if name in _LETTERS and name not in names:
        return f" {_LETTERS[name]}"
    if name in ("frac", "tfrac", "dfrac", "sqrt"):
        return "\\sqrt" if name == "sqrt" else "\\frac"
    return _COMMANDS.get(name, f" {name}" if name.isalpha() else f"\\{name}")


def _one_layer(text: str) -> str:
    argument = r"\s*(\{[^{}]*\}|[0-9])"
    for pattern, form in (
        (r"\\frac" + argument * 2, r"((\1)/(\2))"),
        (r"\\sqrt\[([^\]{}]*)\]" + argument, r"((\2)^(1/(\1)))"),
        (r"\\sqrt" + argument, r" sqrt(\1)"),
    ):
        if found := re.search(pattern, text):
            return text[: found.start()] + re.sub("[{}]", "", found.expand(form)) + text[found.end() :]
    # Braces that are an argument of a command still to come stay as they are.
    return re.sub(r"(?<!\\frac)(?<!\\sqrt)(?<![}\]])\{([^{}]*)\}", r"(\1)", text, count=1)


def _with_positive_parts(text: str) -> str:
    """(x)_+ and (x)^+ are max(0, x), but x^+2 is a square."""
    plus = r"\s*(?:_\+|₊|\^\s*\(\+\)|\^\s*\+(?![0-9.]))"
    text = re.sub(rf"(?<![\w.^])([^\W\d]\w*?)(?={plus})", r"(\1)", text)
    while found := re.search(rf"[)\]]{plus}", text):
        depth, start = 0, found.start()
        while start >= 0 and (depth := depth + (text[start] in ")]") - (text[start] in "([")):
            start -= 1
        if start < 0:
            break
        text = f"{text[:start]} max(0, {text[start + 1 : found.start()]}){text[found.end() :]}"
    return text


def _arguments(text: str, start: int) -> tuple[list[str], int] | None:
    """Those of the bracket that opens there, and the place after it."""
    depth, cuts = 0, [start]
    for place in range(start, len(text)):
        depth += (text[place] in "([") - (text[place] in ")]")
        if not depth or (depth == 1 and text[place] == ","):
            cuts.append(place)
        if not depth:
            return [text[a + 1 : b].strip() for a, b in pairwise(cuts)], place + 1
    return None


def _with_our_names(text: str, names: Collection[str], operators: Collection[str]) -> str:
    """From the right, so that an argument is rewritten before its call."""
    functions = [*FUNCTION_NAMES, *operators]
    for found in reversed(list(re.finditer(_NAME, text))):
        name, before, after = found[0], text[: found.start()], text[found.end() :]
        if (
            name in names
            or name in functions
            or name in CONSTANTS
            or re.search(r"[0-9.]\|[eE]", f"{before[-1:]}|{name}")
        ):
            continue
        call = _arguments(text, found.end() + len(after) - len(after.lstrip())) if after.lstrip()[:1] == "(" else None
        if call is None:
            text = before + _symbol_meant(name, names) + after
        elif (written := _call_meant(name, call[0], functions, text)) is not None:
            text = before + written + text[call[1] :]
    return text


def _symbol_meant(name: str, names: Collection[str]) -> str:
    """The case of a single or a Greek letter makes another symbol."""
    if len(name.rstrip("0123456789_")) < 2 or name.rstrip("0123456789_").lower() in greek_letters_set:
        return name
    found = [known for known in (*names, "inf") if known.casefold() == name.casefold()]
    return found[0] if len(found) == 1 else name


def _call_meant(name: str, arguments: list[str], functions: list[str], text: str) -> str | None:
    if name == "N" and "normal" in functions and len(arguments) == 2:
        if arguments[1] not in ("0", "1"):
            say_how_read(
                f"in N({', '.join(arguments)}), {arguments[1]} is read as the variance; normal takes a deviation"
            )
        return f"normal({arguments[0]}, sqrt({arguments[1]}))"
    if (form := _SYNONYMS.get(name.lower().replace("_", ""))) is not None:
        if len(arguments) != (count := form.count("{")):
            raise InputError(f"cannot read {quoted(text)}: {name} takes {'one argument' if count == 1 else 'two'}")
        return form.format(*arguments)
    if name.lower() in _LIKELY:
        raise InputError(f"unknown function {quoted(name)}; did you mean {_LIKELY[name.lower()]}?")
    found = {known.lower(): known for known in functions if known.lower() == name.lower()}
    is_plain = found and name.lower() not in greek_letters_set and len(name) > 2
    return (
        f"{name.lower() if name.lower() in functions else found[name.lower()]}({', '.join(arguments)})"
        if is_plain
        else None
    )
