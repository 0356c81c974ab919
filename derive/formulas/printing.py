"""Formulas as LaTeX and as plain text."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Basic, Expr
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from derive.errors import InputError, quoted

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
# These symbols alone: a user's own v1 is another.
_BARRON_NORMS = {sp.Symbol(f"v{k}", nonnegative=True): f"v_{{f,{k[-1]}}}" for k in ("1", "2", "3", "_s")}
_CAPITALS = {"Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
_GREEK = greek_letters_set - {"omicron"} | _CAPITALS
_LETTERS = (*_GREEK, "varepsilon", "vartheta", "varphi", "varrho", "ell", "star", "ast", "infty",
    "perp", "prime", "max", "min")  # fmt: skip
_ACCENTS = ("hat", "bar", "tilde", "dot", "widehat", "overline",
    "mathrm", "mathbf", "mathcal", "mathsf", "text", "boldsymbol")  # fmt: skip
_COMMANDS = dict.fromkeys(_LETTERS, "a") | dict.fromkeys(_ACCENTS, "~")
_LATIN_ACCENTS, _PIECE = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", 6
_SCRIPTED = r"a(?:_a(?:\^a|'*)|\^a(?:_a)?|'*)"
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
    words = (
        r"\allowbreak{}".join(_escaped(word[k : k + _PIECE]) for k in range(0, len(word), _PIECE))
        if len(word) > 4 * _PIECE
        else _escaped(word)
        for word in unicodedata.normalize("NFC", text).split()
    )
    return re.sub(r"-(?=-)|[!?](?=`)", r"\g<0>{}", " ".join(words))  # these would be ligatures


def _escaped(word: str) -> str:
    return "".join(_ESCAPES.get(letter) or _printable(letter) for letter in word)


def _printable(letter: str) -> str:
    """Where pdflatex has no such letter it shows its number; the Unicode engines get the letter itself."""
    base, *accents = list(unicodedata.normalize("NFD", letter))
    is_latin = base.isascii() and base.isprintable() and ord(letter) < 0x180 and set(accents) <= set(_LATIN_ACCENTS)
    if is_latin or letter in "ßæÆœŒøØłŁı¡¿–—‘’“”…§¶©®°£†‡":
        return letter
    number = f"[U+{ord(letter):04X}]"
    return rf"\ifdefined\Umathchar{{}}{letter}\else{{}}{number}\fi{{}}" if letter.isprintable() else number


def latex_name(name: str) -> str:
    """The mathematical spelling of a name. SymPy's own guesses turn `local` into a calligraphic `lo`."""
    if name in _NAMES:
        return _NAMES[name]
    if (stem := name.removesuffix("_tilde")) != name or (stem := name.removesuffix("_star")) != name:
        plain = latex_name(stem)
        if plain.endswith("'") and name.endswith("_tilde"):
            return rf"\tilde{{{plain[0]}}}{plain[1:]}"
        if not plain.startswith(r"\mbox"):
            return rf"\tilde{{{plain}}}" if name.endswith("_tilde") else f"{{{plain}}}^{{*}}"
    parts = re.fullmatch(r"([A-Za-z]+)(?:_?([0-9]+)|_([A-Za-z0-9]{1,2}))?", name)
    if parts and (len(parts[1]) == 1 or parts[1] in _GREEK):
        head = parts[1] if len(parts[1]) == 1 else "\\" + parts[1]
        index = parts[2] or parts[3]
        return f"{head}_{{{index}}}" if index else head
    return rf"\mbox{{{escape_latex(name.replace('_', ' '))}}}"


def checked_latex(spelling: str) -> str:
    """A symbol's own LaTeX, if it can only draw a symbol."""
    plain = spelling.strip("$ ").replace("~", "?")
    shape = re.sub(r"\\([A-Za-z]+) ?", lambda word: _COMMANDS.get(word[1], "?"), plain)
    shape = re.sub(r"[A-Za-z0-9+*,-]", "a", shape).replace(" ", "")
    # Well-formed parts shrink to one letter: an accent on something, a pair of scripts, a group.
    for _ in range(len(shape)):
        shape = re.sub(rf"\{{(?:{_SCRIPTED})+\}}|~a", "a", shape)
    if not re.fullmatch(f"(?:{_SCRIPTED})+", shape):
        raise InputError(
            f"{quoted(spelling)} is not a plain symbol; write one such as '\\hat{{\\alpha}}_1', in single quotes"
        )
    return plain


def latex_symbol(symbol: sp.Symbol) -> str:
    """The spelling that its declaration gave it, if any."""
    return getattr(symbol, "latex", "") or _BARRON_NORMS.get(symbol) or latex_name(symbol.name)


def _reading_order(terms: list[Expr]) -> list[Expr]:
    """Terms as people order them: no leading minus sign, and high moments before low ones."""

    def rank(term: Expr) -> tuple[int, bool]:
        orders = [int(f.args[0]) for f in sp.Mul.make_args(term) if f.is_Function and f.args[0].is_Integer]
        return -max(orders, default=0), term.could_extract_minus_sign()

    ordered = sorted(terms, key=rank)
    first = next((term for term in ordered if not term.could_extract_minus_sign()), ordered[0])
    return [first, *(term for term in ordered if term is not first)]


class _Latex(LatexPrinter):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return latex_symbol(symbol)

    def _print_Rational(self, number: sp.Rational) -> str:
        top, bottom = Decimal(abs(number.p)), Decimal(number.q)
        size = str(top) if bottom == 1 else rf"\frac{{{top}}}{{{bottom}}}"
        return f"-{size}" if number.p < 0 else size

    def _print_Mul(self, product: Expr) -> str:
        """A sum or a moment stands beside its fraction, not on top of it."""
        tall = [f for f in product.args if not f.is_Pow and any(call.free_symbols for call in f.atoms(sp.Function))]
        small = sp.Mul(*(factor for factor in product.args if factor not in tall))
        if len(tall) != 1 or sp.denom(small) == 1 or not product.is_commutative:
            return str(super()._print_Mul(product))
        written = self._print(tall[0])
        return f"{self._print(small)} " + (rf"\left({written}\right)" if tall[0].is_Add else rf"\, {written}")

    def _as_ordered_terms(self, expression: Expr, order: Any = None) -> list[Expr]:
        return _reading_order(super()._as_ordered_terms(expression, order))


class _Long(StrPrinter):
    def _print_Rational(self, number: sp.Rational) -> str:
        # Decimal is exempt from Python's limit on the digits of an integer.
        return f"{Decimal(number.p)}/{Decimal(number.q)}".removesuffix("/1")

    _print_Integer = _print_Rational


class _Text(_Long):
    def _as_ordered_terms(self, expression: Expr, order: Any = None) -> list[Expr]:
        return _reading_order(super()._as_ordered_terms(expression, order))

    def _print_Relational(self, relation: sp.Rel) -> str:
        sign = "=" if relation.rel_op == "==" else relation.rel_op
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_factorial(self, call: Expr) -> str:
        return f"{self.parenthesize(call.args[0], 100)}!"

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
        """a <= x <= b, as it is typed."""
        if (
            isinstance(condition, sp.And)
            and len(condition.args) == 2
            and all(hasattr(c, "lts") for c in condition.args)
        ):
            for low, high in (condition.args, condition.args[::-1]):
                if low.gts == high.lts:
                    first, second = (side.rel_op.replace(">", "<") for side in (low, high))
                    return f"{self._print(low.lts)} {first} {self._print(low.gts)} {second} {self._print(high.gts)}"
        return None

    def _print_Max(self, extremum: Expr) -> str:
        return f"{type(extremum).__name__.lower()}({self.stringify(extremum.args, ', ')})"

    _print_Min = _print_Max

    def _print_Interval(self, interval: sp.Interval) -> str:
        ends = self.stringify(interval.args[:2], ", ")
        return f"{'(' if interval.left_open else '['}{ends}{')' if interval.right_open else ']'}"


def to_latex(expression: Basic) -> str:
    return str(_Latex().doprint(expression))


def to_text(expression: Basic) -> str:
    return str(_Text().doprint(expression)).replace("**", "^")


def to_sympy_text(expression: Basic) -> str:
    """Text that SymPy reads back."""
    return str(_Long().doprint(expression))
