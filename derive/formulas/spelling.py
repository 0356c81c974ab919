"""Everyday spellings of formulas, rewritten into the strict grammar that the parser and the proof checker read.

Users paste formulas from papers and from code. `plain` turns LaTeX (a fraction, a root, a Greek letter), Unicode (√x,
½, e⁻ᵗ), percentages, positive parts such as (x)_+, and the names of other tools (np.maximum, relu) into plain text.
Only what has one reading is rewritten: what has two is refused with advice. A name that the user has declared is left
alone. Keeping all this out of the parser keeps the checker's trusted code small.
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

# Unicode look-alikes of the signs, and invisible characters.
_SIGNS = str.maketrans({
    **dict.fromkeys("‐‑‒—﹣", "-"), **dict.fromkeys("∗∙•✕", "*"), **dict.fromkeys("⁄∕", "/"), "∣": "|",
    **dict.fromkeys("≦⩽", "<="), **dict.fromkeys("≧⩾", ">="), "𝒩": "N", "𝔼": "E", "\u200b": "", "\u2061": "",
})  # fmt: skip
# LaTeX commands, without their backslash, and the text for each.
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
# Patterns that are refused, and the advice for each.
_TWO_READINGS = {
    r"(?<![\w.^{])[0-9]+\s*\\[td]?frac\s*(?:\{[0-9]+\}|[0-9])\s*(?:\{[0-9]+\}|[0-9])": "put + or * before the fraction",
    r"/\s*[₀-₉]": "write fractions with a slash, as in 1/2, and powers as in x^(1/2)",
    r"\^\s*\+[A-Za-z(]|\^\s*-\s*[-+]": "write a positive part as max(0, x), and a signed power as in x^(-2)",
    r"\b(?:np|numpy|torch)\.sinc\b": "that is sinc(pi*x) here, where sinc(x) is sin(x)/x",
}
# The argument of a LaTeX command: what is in braces, or else one command or character.
_GROUP = r"\s*(?:\{([^{}]*)\}|(\\[A-Za-z]+|[A-Za-z0-9]))"
_FONT = re.compile(r"\\(?:mathrm|mathcal|mathbb|mathit|mathsf|text|operatorname)" + _GROUP)
# In a TOML string with double quotes, \f, \t, \b and \r have already been read as control characters.
_LOST = re.compile("\f(?=rac)|\t(?=(?:au|heta|imes|frac)(?![a-z]))|\b(?=eta)|\r(?=ho|ight|vert)")
_LOST_ESCAPES = {"\f": r"\f", "\t": r"\t", "\b": r"\b", "\r": r"\r"}
# A whole name. It may follow a number, as in 2x.
_NAME = r"(?<![A-Za-z_])(?<![A-Za-z_][0-9])(?<![A-Za-z_][0-9]{2})[A-Za-z][A-Za-z0-9_]*"

# Functions of other tools, and the formula for each in its arguments.
_SYNONYMS = {
    "relu": "max(0, {0})", "log10": "(log({0})/log(10))", "log2": "(log({0})/log(2))", "log1p": "log(1 + ({0}))",
    "pow": "(({0})^({1}))", "power": "(({0})^({1}))", "square": "(({0})^2)", "expit": "sigmoid({0})",
    "arctan": "atan({0})", "sgn": "sign({0})", "fabs": "abs({0})",
    "maximum": "max({0}, {1})", "minimum": "min({0}, {1})",
}  # fmt: skip
# Functions whose meaning is likely but not certain. They are refused, with this suggestion.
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
    """A warning of how some input was read, where a habit from another tool could have meant something else."""


def say_how_read(message: str) -> None:
    warnings.warn(message, ReadAs, stacklevel=3)


def matching(name: object, known: Iterable[str]) -> str:
    """The one known name of which `name` is another spelling, or else the ASCII spelling of `name` itself."""

    def bare(text: str) -> str:
        return re.sub(r"[\s_{}$\\-]", "", text).casefold().replace("varepsilon", "epsilon")

    own = spell_name(str(name))
    choices = list(known)
    if own in choices or own.startswith("-"):
        return own
    found = {choice for choice in choices if bare(choice) == bare(own)}
    return found.pop() if len(found) == 1 else own


def plain(text: str, names: Collection[str] = (), operators: Collection[str] = ()) -> str:
    """A formula in the strict grammar. `names` are the symbols in scope, and `operators` any further functions."""
    if len(text) > MAX_LENGTH or re.fullmatch(r"[-+0-9.e/ ]*", text):  # too long to read, or bare numbers
        return text
    text = text.translate(_SIGNS)
    text = re.sub(r"^\s*\$+(.*?)\$+\s*$", r"\1", text, flags=re.DOTALL)  # LaTeX's dollars round the whole
    text = _LOST.sub(lambda lost: _LOST_ESCAPES[lost[0]], text)
    for pattern, remedy in _TWO_READINGS.items():
        if re.search(pattern, text):
            raise InputError(f"cannot read {quoted(text)}: {remedy}")
    text = text.replace("ℓ", "ell" if "ell" in names else "l")
    text = _with_raised_letters(text)
    text = _from_latex(text, names)
    text = _with_declared_subscripts(text, names)
    text = _without_modules(text, names)
    text = _with_fractions(text)
    text = _with_roots(text)
    text = _with_positive_parts(text)
    return _with_our_names(text, names, operators)


def _is_raised(letter: str) -> bool:
    return unicodedata.decomposition(letter).startswith("<super>")


def _with_raised_letters(text: str) -> str:
    """The text with e⁻ᵗ as e^(-t). The parser itself reads raised whole numbers."""
    parts = []
    for is_raised, letters in groupby(text, _is_raised):
        run = "".join(letters)
        lowered = unicodedata.normalize("NFKC", run)
        if is_raised and not re.fullmatch("−?[0-9]+", lowered):
            run = f"^({lowered})"
        parts.append(run)
    return "".join(parts)


def _from_latex(text: str, names: Collection[str]) -> str:
    """The text with LaTeX's commands and braces written out."""

    def argument(found: re.Match[str]) -> str:
        in_braces, single = found.groups()
        return in_braces or single or ""

    if "\\" not in text and "{" not in text:
        return text
    text = re.sub(r"(?<=frac)\s+|(?<=\})\s+(?=\{)", "", text)  # spaces before an argument
    text = re.sub(r"(\\[td]?frac)\s*(\\[A-Za-z]+)", r"\1{\2}", text)  # a numerator that is a command gets braces
    text = _FONT.sub(lambda found: " " + argument(found), text)
    text = re.sub(r"\\hat" + _GROUP, lambda found: f" {argument(found)}_hat", text)
    text = re.sub(r"\\([A-Za-z]+|.)", lambda found: _command(found[1], names), text)
    text = re.sub(r"_\{(\w+|\+)\}", r"_\1", text)
    # Innermost braces first: a group that holds none can be an argument.
    while True:
        opened = _one_layer(text)
        if opened == text:
            return text
        text = opened


def _command(name: str, names: Collection[str]) -> str:
    """The text for a LaTeX command. Fractions and roots stay as commands, for `_one_layer`."""
    if name in _LETTERS and name not in names:
        return f" {_LETTERS[name]}"
    if name in ("frac", "tfrac", "dfrac"):
        return "\\frac"
    if name == "sqrt":
        return "\\sqrt"
    if name in _COMMANDS:
        return _COMMANDS[name]
    return f" {name}" if name.isalpha() else f"\\{name}"


def _one_layer(text: str) -> str:
    """The text with one innermost fraction, root or pair of braces written out; unchanged if there is none."""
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


def _with_declared_subscripts(text: str, names: Collection[str]) -> str:
    """The text with pi_1 as pi1, where only the second is a declared name."""

    def subscripted(found: re.Match[str]) -> str:
        stem, in_braces, digits = found.groups()
        index = in_braces or digits
        is_joined = spell_name(f"{stem}_{index}") not in names and spell_name(stem + index) in names
        return f"{stem}{index}" if is_joined else f"{stem}_{index}"

    return re.sub(r"(?<![\w])([^\W\d_]+)_(?:\{(\w+)\}|([0-9]+))(?!\w)", subscripted, text)


def _without_modules(text: str, names: Collection[str]) -> str:
    """The text with np.exp as exp. A prefix stays if the rest is a declared name, which means something else."""

    def bare(found: re.Match[str]) -> str:
        name = found[1]
        return found.group() if name in names else name

    return re.sub(r"\b(?:np|numpy|math|torch)\.(\w+)", bare, text)


def _with_fractions(text: str) -> str:
    """The text with 5% as (5/100) and ½ as (1/2), but not where they may be a remainder or a mixed number."""
    text = re.sub(rf"(?<![\w.])(?<![0-9.][eE][-+])({_NUMBER})\s*%(?!\s*[\w(])", r"(\1/100)", text)
    return re.sub(r"(?<![\w.])(?<![0-9] )([½⅓⅔¼¾])", lambda found: f"({spell_name(found[1]).replace('⁄', '/')})", text)


def _with_roots(text: str) -> str:
    """The text with √ as sqrt, and with brackets round a lone number or name that follows the sign."""

    def call(found: re.Match[str]) -> str:
        (operand,) = found.groups()
        return f" sqrt({operand})" if operand else " sqrt"

    return re.sub(rf"√\s*((?:{_NUMBER}|[A-Za-z][A-Za-z0-9_]*|[Α-Ωα-ω][0-9₀-₉]*)(?![\w.(^]))?", call, text)


def _with_positive_parts(text: str) -> str:
    """The text with (x)_+ and (x)^+ as max(0, x). But x^+2 is a square."""
    plus = r"\s*(?:_\+|₊|\^\s*\(\+\)|\^\s*\+(?![0-9.]))"
    text = re.sub(rf"(?<![\w.^])([^\W\d]\w*?)(?={plus})", r"(\1)", text)  # a lone name gets brackets
    while found := re.search(rf"[)\]]{plus}", text):
        closing = found.start()
        opening = _opening_bracket(text, closing)
        if opening is None:
            break
        text = f"{text[:opening]} max(0, {text[opening + 1 : closing]}){text[found.end() :]}"
    return text


def _opening_bracket(text: str, closing: int) -> int | None:
    """The index of the opening bracket that matches the one at the index `closing`; None if there is none."""
    depth = 0
    for place in range(closing, -1, -1):
        if text[place] in ")]":
            depth += 1
        elif text[place] in "([":
            depth -= 1
        if depth == 0:
            return place
    return None


def _arguments(text: str, start: int) -> tuple[list[str], int] | None:
    """The arguments in the bracket that follows `start`, and the index after it; None if there is no whole bracket."""
    rest = text[start:].lstrip()
    if not rest.startswith("("):
        return None
    opening = len(text) - len(rest)
    cuts = [opening]
    depth = 0
    for place in range(opening, len(text)):
        if text[place] in "([":
            depth += 1
        elif text[place] in ")]":
            depth -= 1
        if depth == 1 and text[place] == ",":
            cuts.append(place)
        if depth == 0:
            cuts.append(place)
            return [text[left + 1 : right].strip() for left, right in pairwise(cuts)], place + 1
    return None


def _with_our_names(text: str, names: Collection[str], operators: Collection[str]) -> str:
    """The text with each unknown symbol or function replaced by the one that is plainly meant, if there is one."""
    functions = [*FUNCTION_NAMES, *operators]
    # From the right, so that an argument is rewritten before its call.
    for found in reversed(list(re.finditer(_NAME, text))):
        name = found.group()
        before = text[: found.start()]
        after = text[found.end() :]
        is_known = name in names or name in functions or name in CONSTANTS
        is_exponent = name[0] in "eE" and before.endswith(tuple("0123456789."))  # as the e5 of 1e5
        if is_known or is_exponent:
            continue
        call = _arguments(text, found.end())
        if call is None:
            text = before + _symbol_meant(name, names) + after
            continue
        arguments, end = call
        written = _call_meant(name, arguments, functions, text)
        if written is not None:
            text = before + written + text[end:]
    return text


def _symbol_meant(name: str, names: Collection[str]) -> str:
    """The one declared name that differs from this name only by case, or else the name itself."""
    stem = name.rstrip("0123456789_")
    if len(stem) < 2 or stem.lower() in greek_letters_set:  # the case of a letter makes another symbol
        return name
    found = [known for known in (*names, "inf") if known.casefold() == name.casefold()]
    return found[0] if len(found) == 1 else name


def _call_meant(name: str, arguments: list[str], functions: list[str], text: str) -> str | None:
    """The call of an unknown function, in our own `functions`; None if it is not plain which is meant."""
    if name == "N" and "normal" in functions and len(arguments) == 2:
        mean, variance = arguments
        if variance not in ("0", "1"):
            say_how_read(f"in N({mean}, {variance}), {variance} is read as the variance; normal takes a deviation")
        return f"normal({mean}, sqrt({variance}))"
    lowered = name.lower()
    form = _SYNONYMS.get(lowered.replace("_", ""))
    if form is not None:
        count = form.count("{")
        if len(arguments) != count:
            wanted = "one argument" if count == 1 else "two"
            raise InputError(f"cannot read {quoted(text)}: {name} takes {wanted}")
        return form.format(*arguments)
    if lowered in _LIKELY:
        raise InputError(f"unknown function {quoted(name)}; did you mean {_LIKELY[lowered]}?")
    # Another case is forgiven, but not in a short name or a Greek letter: phi and Phi differ.
    alike = [known for known in functions if known.lower() == lowered]
    if not alike or lowered in greek_letters_set or len(name) <= 2:
        return None
    meant = lowered if lowered in functions else alike[-1]
    return f"{meant}({', '.join(arguments)})"
