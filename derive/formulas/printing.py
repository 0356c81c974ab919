"""SymPy formulas as LaTeX and as plain text, for everything that the engine shows.

`to_latex` and `to_text` are SymPy's printers with our spellings: `q_hat` gets its hat, terms come in the order in which
people write them, and plain text follows the grammar that users type. What a user wrote must never act as a LaTeX
command, so prose goes through `escape_latex`, and a symbol's own spelling through `checked_latex`.
"""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Basic, Expr
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from derive.errors import InputError, quoted

# The names whose LaTeX does not follow from the rules in `latex_name`.
_NAMES = {
    "Lambda_half": r"\Lambda^{1/2}",
    "V_hat": r"\hat{V}",
    **{f"{name}_{k}_hat": rf"\hat{{{name}}}_{{{k}}}" for name in "qV" for k in "01"},
    "N_w_hat": r"\hat{N}_{w}",
    "L_hat": r"\hat{L}",
    "class0": r"\mathbf{1}_{0}",
    "class1": r"\mathbf{1}_{1}",
    "kappa_lin": r"\kappa_{1}^{2}",
    "kappa_rest": r"\kappa_{\star}^{2}",
    "norm_slope": r"\partial_{r} M",
    "bias": "b",
    "delta_star": r"\delta^{*}",
    "error_amp": r"\varepsilon_{\mathrm{AMP}}",
    "error_k": r"\varepsilon_{k}",
    "error_train": r"\varepsilon_{\mathrm{train}}",
    "mse_amp": r"\mathrm{MSE}_{\mathrm{AMP}}",
    "q_half": "q^{1/2}",
    "q_hat_amp": r"\hat{q}_{\mathrm{AMP}}",
    "envelope_curvature": "M''",
    "envelope_slope": "M'",
    "error": r"\varepsilon",
    **{f"error{k}": rf"\varepsilon_{{{k}}}" for k in range(10)},
    "l2_error": r"L^{2}\mbox{ error}",
    "lp_error": r"L^{p}\mbox{ error}",
    "kappa_star": r"\kappa^{*}",
    "m_hat": r"\hat{m}",
    "mse": r"\mathrm{MSE}",
    "mu_vector": r"\boldsymbol{\mu}",
    "pi_major": r"\pi_{+}",
    "pi_minor": r"\pi_{-}",
    "prox_slope": "w'",
    "q_free": r"q_{\perp}",
    "q_hat": r"\hat{q}",
    "x[i]": "x_{i}",
    "y_major": r"y_{+}",
}
# The Barron norms of a function f. They are looked up by symbol and not by name, since a user may have a v1 too.
_BARRON_NORMS = {sp.Symbol(f"v{k}", nonnegative=True): f"v_{{f,{k[-1]}}}" for k in ("1", "2", "3", "_s")}
_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
_GREEK = greek_letters_set - {"omicron"} | _CAPITALS

# The commands that a symbol's own LaTeX may use. In its outline, a letter is written "a" and an accent "~".
_LETTERS = (*_GREEK, "varepsilon", "vartheta", "varphi", "varrho", "ell", "star", "ast", "infty",
    "perp", "prime", "max", "min")  # fmt: skip
_ACCENTS = ("hat", "bar", "tilde", "dot", "widehat", "overline",
    "mathrm", "mathbf", "mathcal", "mathsf", "text", "boldsymbol")  # fmt: skip
_COMMANDS = dict.fromkeys(_LETTERS, "a") | dict.fromkeys(_ACCENTS, "~")
# The outline of a letter with at most one subscript, and one superscript or some primes.
_SCRIPTED = r"a(?:_a(?:\^a|'*)|\^a(?:_a)?|'*)"

# What pdflatex can print beyond ASCII: these accents on Latin letters up to Latin Extended-A, and a few more signs.
_LATIN_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_END_OF_LATIN = 0x180
_OTHER_PRINTABLE = "ßæÆœŒøØłŁı¡¿–—‘’“”…§¶©®°£†‡"

_LONGEST_WORD = 24  # a longer word may break across lines
_BREAK_EVERY = 6  # characters

_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{sign: f"${sign}$" for sign in "<>|"},
    "−": "$-$",
    '"': r"\texttt{\char34}",
    "²": "$^2$",
    "³": "$^3$",
    "ℓ": r"$\ell$",
    "√": r"$\surd$",
    "≠": r"$\neq$",
    "∈": r"$\in$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "→": r"$\to$",
    "·": r"$\cdot$",
    "×": r"$\times$",
    "±": r"$\pm$",
    **{chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)},
    **{
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αβγδεζηθικλμµνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
            re.findall(
                r"\w+",
                "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu mu nu xi pi rho sigma "
                "tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
            ),
            strict=True,
        )
    },
}


def escape_latex(text: str) -> str:
    """Text that LaTeX prints as it is and never obeys. A long word may break across lines."""
    words = map(_breakable, unicodedata.normalize("NFC", text).split())
    return re.sub(r"-(?=-)|[!?](?=`)", r"\g<0>{}", " ".join(words))  # these would be ligatures


def _breakable(word: str) -> str:
    """A word, escaped, and with places to break if it is long."""
    if len(word) <= _LONGEST_WORD:
        return _escaped(word)
    stretches = (word[start : start + _BREAK_EVERY] for start in range(0, len(word), _BREAK_EVERY))
    return r"\allowbreak{}".join(map(_escaped, stretches))


def _escaped(word: str) -> str:
    return "".join(_ESCAPES.get(letter) or _printable(letter) for letter in word)


def _printable(letter: str) -> str:
    """A character for LaTeX. If pdflatex lacks it, that engine shows its number, and the Unicode engines print it."""
    base, *accents = list(unicodedata.normalize("NFD", letter))
    has_ascii_base = base.isascii() and base.isprintable()
    is_latin = has_ascii_base and ord(letter) < _END_OF_LATIN and set(accents) <= set(_LATIN_ACCENTS)
    if is_latin or letter in _OTHER_PRINTABLE:
        return letter
    number = f"[U+{ord(letter):04X}]"
    if not letter.isprintable():
        return number
    return rf"\ifdefined\Umathchar{{}}{letter}\else{{}}{number}\fi{{}}"


def latex_name(name: str) -> str:
    """The mathematical spelling of a name. SymPy's own guesses turn `local` into a calligraphic `lo`.

    A Latin or Greek letter may have an index, as in `pi1` and `q_w`, and the ending `_tilde` or `_star`. Any other
    name is set as words.
    """
    if name in _NAMES:
        return _NAMES[name]
    if name.endswith("_tilde"):
        stem = latex_name(name.removesuffix("_tilde"))
        if stem.endswith("'"):  # the tilde goes on the letter, not on its primes
            return rf"\tilde{{{stem[0]}}}{stem[1:]}"
        if not stem.startswith(r"\mbox"):
            return rf"\tilde{{{stem}}}"
    elif name.endswith("_star"):
        stem = latex_name(name.removesuffix("_star"))
        if not stem.startswith(r"\mbox"):
            return f"{{{stem}}}^{{*}}"
    if parts := re.fullmatch(r"([A-Za-z]+)(?:_?([0-9]+)|_([A-Za-z0-9]{1,2}))?", name):
        letter, digits, subscript = parts.groups()
        if len(letter) == 1 or letter in _GREEK:
            head = letter if len(letter) == 1 else "\\" + letter
            index = digits or subscript
            return f"{head}_{{{index}}}" if index else head
    return rf"\mbox{{{escape_latex(name.replace('_', ' '))}}}"


def checked_latex(spelling: str) -> str:
    """The LaTeX that a user gave for a symbol, if it can do nothing but draw a symbol; otherwise `InputError`.

    The spelling is reduced to an outline, in which each letter is "a" and each accent command is "~". So a hatted alpha
    with the subscript 1 has the outline ~{a}_a. Well-formed parts then shrink to one letter, which gives a_a. The
    spelling is accepted if only letters with subscripts, superscripts or primes remain.
    """
    plain = spelling.strip("$ ").replace("~", "?")
    # The outline has "a" for each letter, "~" for each accent, and "?" for what is not allowed.
    outline = re.sub(r"\\([A-Za-z]+) ?", lambda command: _COMMANDS.get(command[1], "?"), plain)
    outline = re.sub(r"[A-Za-z0-9+*,-]", "a", outline).replace(" ", "")
    # Well-formed parts shrink to one letter: an accent on something, a pair of scripts, a group.
    for _ in range(len(outline)):
        outline = re.sub(rf"\{{(?:{_SCRIPTED})+\}}|~a", "a", outline)
    if not re.fullmatch(f"(?:{_SCRIPTED})+", outline):
        raise InputError(
            f"{quoted(spelling)} is not a plain symbol; write one such as '\\hat{{\\alpha}}_1', in single quotes"
        )
    return plain


def latex_symbol(symbol: sp.Symbol) -> str:
    """A symbol's LaTeX: the spelling that its declaration gave it, or else that of its name."""
    return getattr(symbol, "latex", "") or _BARRON_NORMS.get(symbol) or latex_name(symbol.name)


def _reading_order(terms: list[Expr]) -> list[Expr]:
    """The terms in the order that people write them: T(2, a) before T(1, a), and no minus sign in front.

    A symbol may have a `place`, which moves its term towards the end if it is positive, as for the noise in W + τH.
    """

    def rank(term: Expr) -> tuple[int, int, bool]:
        place = max((getattr(symbol, "place", 0) for symbol in term.free_symbols), key=abs, default=0)
        calls = [factor for factor in sp.Mul.make_args(term) if factor.is_Function]
        orders = [int(call.args[0]) for call in calls if call.args[0].is_Integer]  # as the 2 of T(2, a)
        return place, -max(orders, default=0), term.could_extract_minus_sign()

    ordered = sorted(terms, key=rank)
    first = next((term for term in ordered if not term.could_extract_minus_sign()), ordered[0])
    return [first, *(term for term in ordered if term is not first)]


def _is_tall(factor: Expr) -> bool:
    """Whether a factor is too tall for a numerator: it contains a function of some symbol, and is not a power."""
    return not factor.is_Pow and any(call.free_symbols for call in factor.atoms(sp.Function))


class _Latex(LatexPrinter):
    """SymPy's LaTeX printer, with our symbols, fractions and order of terms."""

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return latex_symbol(symbol)

    def _print_Rational(self, number: sp.Rational) -> str:
        top = Decimal(abs(number.p))  # Decimal is exempt from Python's limit on the digits of an integer
        bottom = Decimal(number.q)
        size = str(top) if bottom == 1 else rf"\frac{{{top}}}{{{bottom}}}"
        return f"-{size}" if number.p < 0 else size

    def _print_Mul(self, product: Expr) -> str:
        """A product, in which a single tall factor stands beside the fraction of the others, not on top of it."""
        tall = list(filter(_is_tall, product.args))
        small = sp.Mul(*(factor for factor in product.args if factor not in tall))
        if len(tall) != 1 or sp.denom(small) == 1 or not product.is_commutative:
            return str(super()._print_Mul(product))
        written = self._print(tall[0])
        if tall[0].is_Add:
            return rf"{self._print(small)} \left({written}\right)"
        return rf"{self._print(small)} \, {written}"

    def _as_ordered_terms(self, expression: Expr, order: Any = None) -> list[Expr]:
        return _reading_order(super()._as_ordered_terms(expression, order))


class _Long(StrPrinter):
    """SymPy's text printer, for numbers of any length."""

    def _print_Rational(self, number: sp.Rational) -> str:
        # Decimal is exempt from Python's limit on the digits of an integer.
        return f"{Decimal(number.p)}/{Decimal(number.q)}".removesuffix("/1")

    _print_Integer = _print_Rational


class _Text(_Long):
    """The text printer for people, in the spelling that they type."""

    def _as_ordered_terms(self, expression: Expr, order: Any = None) -> list[Expr]:
        return _reading_order(super()._as_ordered_terms(expression, order))

    def _print_Relational(self, relation: sp.Rel) -> str:
        sign = "=" if relation.rel_op == "==" else relation.rel_op
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_factorial(self, call: Expr) -> str:
        return f"{self.parenthesize(call.args[0], 100)}!"  # 100 is above the precedence of every operator

    def _print_gamma(self, call: Expr) -> str:
        return f"Gamma({self._print(call.args[0])})"

    def _print_Exp1(self, _: Expr) -> str:
        return "exp(1)"

    def _print_Infinity(self, _: Expr) -> str:
        return "inf"

    def _print_NegativeInfinity(self, _: Expr) -> str:
        return "-inf"

    def _print_Piecewise(self, pieces: sp.Piecewise) -> str:
        parts = [part for pair in pieces.args for part in pair.args if part is not sp.true]
        return f"piecewise({', '.join(self._chain(part) or self._print(part) for part in parts)})"

    def _chain(self, condition: Basic) -> str | None:
        """Two inequalities that share a side, written as a <= x <= b; None for anything else."""
        is_pair = isinstance(condition, sp.And) and len(condition.args) == 2
        # An inequality has a lesser side `lts` and a greater side `gts`.
        if not is_pair or not all(hasattr(part, "lts") for part in condition.args):
            return None
        for low, high in (condition.args, condition.args[::-1]):
            if low.gts == high.lts:
                first, second = (side.rel_op.replace(">", "<") for side in (low, high))
                return f"{self._print(low.lts)} {first} {self._print(low.gts)} {second} {self._print(high.gts)}"
        return None

    def _print_Max(self, extremum: Expr) -> str:
        return f"{type(extremum).__name__.lower()}({self.stringify(extremum.args, ', ')})"

    _print_Min = _print_Max

    def _print_Interval(self, interval: sp.Interval) -> str:
        opening = "(" if interval.left_open else "["
        closing = ")" if interval.right_open else "]"
        ends = self.stringify((interval.start, interval.end), ", ")
        return f"{opening}{ends}{closing}"


def to_latex(expression: Basic) -> str:
    return str(_Latex().doprint(expression))


def to_text(expression: Basic) -> str:
    return str(_Text().doprint(expression)).replace("**", "^")


def to_sympy_text(expression: Basic) -> str:
    """Text that SymPy reads back."""
    return str(_Long().doprint(expression))
