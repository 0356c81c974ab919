"""Formulas in LaTeX, Unicode and other everyday spellings give what the plain spelling gives."""

import pytest
import sympy as sp

import derive
from derive.formulas.expressions import parse_formula

AMBIGUOUS = ("2¹⁄₂", "√2t", "√πt", "np.sinc(t)", r"2\frac{1}{2}", "(1 - t)^+w", "(t)^- + 1")
SYMBOLS = {name: sp.Symbol(name, positive=True) for name in ("t", "w", "w0", "lambda", "lambda1", "pi1", "mse")}


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (r"\frac{\lambda}{2} w^2", "lambda/2*w^2"),
        (r"$\frac{1}{\sqrt{2\pi}} e^{-t^{2}/2}$", "exp(-t^2/2)/sqrt(2*pi)"),
        (r"\tfrac12 \max\{0, 1 - t\} + \lambda_{1} \lvert w - w_0\rvert", "max(0, 1 - t)/2 + lambda1*|w - w0|"),
        (r"\log\left(1 + \mathrm{e}^{-t}\right) \cdot \pi_1", "log(1 + exp(-t))*pi1"),
        (r"\frac {\frac{1}{t}} {w^{2}}", "1/(t*w^2)"),
        ("\frac{t}{2}", "t/2"),
        ("(1 - t)_+^2 + [w]₊", "max(0, 1 - t)^2 + w"),
        ("ReLU(1 - Exp(t)) + np.maximum(t, w)", "max(0, 1 - exp(t)) + max(t, w)"),
        ("log10(t) + log_2(w)", "log(t)/log(10) + log(w)/log(2)"),
        ("2×10^{-3} ∗ √2 — 5% + ½", "sqrt(2)/500 - 1/20 + 1/2"),
        ("log(1 + e⁻ᵗ) + 2ʷ⁺¹ + t⁻²", "log(1 + exp(-t)) + 2^(w + 1) + 1/t^2"),
        ("(1 - t)^+ - 1 + (2 - t)^{+} w + (3 - t)⁺", "max(0, 1 - t) - 1 + max(0, 2 - t)*w + max(0, 3 - t)"),
        ("t^+ + 3 + w_+ + t^+2", "t + 3 + w + t^2"),
        ("√1e-2 + 1e-1% + √t w", "0.101 + sqrt(t)*w"),
        ("1e-3*MSE + 2E2", "mse/1000 + 200"),
    ],
)
def test_a_spelling_with_one_plain_reading(typed, clean):
    assert parse_formula(typed, SYMBOLS) == parse_formula(clean, SYMBOLS)


@pytest.mark.parametrize(
    "typed", ["5%3", "1½", "Lambda", "T", r"\input{a}", r"\frac{1}", "relu(t, w)", "t)_+", *AMBIGUOUS]
)
def test_what_has_no_plain_reading_is_refused(typed):
    with pytest.raises(derive.InputError):
        parse_formula(typed, SYMBOLS)


def test_a_declared_name_wins():
    own = {name: sp.Symbol(name) for name in ("relu", "N", "Exp", "w_0", "w0")}
    assert parse_formula("relu(2) + N(3) + Exp + w_0", own) == 2 * own["relu"] + 3 * own["N"] + own["Exp"] + own["w_0"]


def test_a_declared_letter_wins_over_its_variant():
    own = {name: sp.Symbol(name) for name in ("ell", "l", "varepsilon", "epsilon", "pi")}
    assert parse_formula(r"\ell + ℓ + \varepsilon", own) == 2 * own["ell"] + own["varepsilon"]
    with pytest.raises(derive.InputError):
        parse_formula("np.pi", own)
