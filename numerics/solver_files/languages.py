"""How each language spells statements and the graph's primitives."""

import json
import keyword
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import NamedTuple

_SHARED = ("exp", "expm1", "log1p", "abs", "sign", "floor", "sin", "cos", "tan", "sinh", "cosh", "tanh", "log", "sqrt")

HELPERS = {
    "phi": ("x", "exp(-x * x / 2) / 2.5066282746310007"),
    "Phi": ("x", "erfc(-x / 1.4142135623730951) / 2"),
    "hazard": ("x", "1 / mills(x)"),
    "softplus": ("x", "larger(x, 0) + log1p(exp(-abs(x)))"),
    "sigmoid": ("x", "1 / (1 + exp(-x))"),
    "sinc": ("x", "select(abs(x), sin(x) / x, 1)"),
    "step": ("x", "select(x, 1, 0)"),
    "tail0": ("x, density", "select(x, -1, 1) * mills(abs(x)) * density"),
    "tail": ("x, k, previous, before", "x * previous + larger(k - 1, 1) * before"),
    "doubt": ("x, slack", "select(slack, select(abs(x) - slack, 0, 1e300), 0)"),
    "small_beside": ("slack, distance", "select(slack - distance / 1000, 1e300, slack)"),
}
"""The arguments and values of the primitives that no language has. None uses another."""

ALIASES = {"max": "larger", "min": "smaller", "side": "step", "moment": "tail"}


class Language(NamedTuple):
    """Templates for `str.format`. `natives` are the functions that the language or its runtime has, and their names."""

    suffix: str
    comment: str
    function: str
    branch: str
    end: str
    assign: str
    give: str
    vector: str
    listing: str
    table: str
    entry: str
    member: str
    handle: str
    first_index: int
    continued: str
    elementwise: str
    square: str
    constants: Mapping[str, str]
    natives: Mapping[str, str]
    keywords: frozenset[str]
    quote: Callable[[str], str]
    usage: str

    @property
    def runtime(self) -> str:
        """The root finder, with a line that says FORMULAS where the model's own go."""
        return (files("numerics.solver_files") / "runtimes" / f"solver{self.suffix}.txt").read_text(encoding="utf-8")


def _natives(**own: str) -> dict[str, str]:
    names = (*_SHARED, "asin", "atan", "gamma", "erf", "erfc", "select", "larger", "smaller")
    return {name: name for name in (*names, "binomial_sum")} | own


_MATLAB_WORDS = (
    "break case catch classdef continue do else elseif end endfor endfunction endif endswitch endwhile for function "
    "global if otherwise parfor persistent return spmd switch try until unwind_protect while"
)
_R_WORDS = "if else repeat while function for in next break TRUE FALSE NULL NA NA_integer_ NA_real_ NA_character_"

PYTHON = Language(
    suffix=".py", comment="#", function="def {}({}):", branch="if {} > 0:", end="", assign="{} = {}", give="return {}",
    vector="[{}]", listing="[{}]", table="[{}]", entry="{}[{}]", member="{}[{}]", handle="{}", first_index=0,
    continued="", elementwise="", square="{}**2", constants={"pi": "np.pi", "inf": "np.inf", "nan": "np.nan"},
    natives=_natives(power="np.float_power", polygamma="polygamma"),
    keywords=frozenset(keyword.kwlist), quote=json.dumps,
    usage="solve(name=value, ...) gives a dict of the outputs. A name that Python reserves ends in _, as lambda_ does.",
)  # fmt: skip

MATLAB = Language(
    suffix=".m", comment="%", function="function out = {}({})", branch="if {} > 0", end="end", assign="{} = {};",
    give="out = {}; return", vector="[{}]", listing="{{{}}}", table="[{}]", entry="{}({})", member="{}{{{}}}",
    handle="@{}", first_index=1, continued=" ...", elementwise=".", square="{}.^2",
    constants={"pi": "pi", "inf": "Inf", "nan": "NaN"},
    natives=_natives(polygamma="polygamma", **{f: f"real_{f}" for f in ("power", "sqrt", "log", "log1p", "asin")}),
    keywords=frozenset(_MATLAB_WORDS.split()), quote=lambda text: "'" + text.replace("'", "''") + "'",
    usage="Call this file with pairs, as in ('name', value, ...). It gives a struct of the outputs.",
)  # fmt: skip

R = Language(
    suffix=".R", comment="#", function="{} <- function({}) {{", branch="if ({} > 0) {{", end="}", assign="{} <- {}",
    give="return({})", vector="c({})", listing="list({})", table="listed(c({}))", entry="{}[{}]", member="{}[[{}]]",
    handle="{}", first_index=1, continued="", elementwise="", square="{}^2",
    constants={"pi": "pi", "inf": "Inf", "nan": "NaN"}, natives=_natives(power="`^`", polygamma="psigamma"),
    keywords=frozenset(_R_WORDS.split()), quote=lambda text: json.dumps(text, ensure_ascii=False),
    usage="After source(), solve_model(name = value, ...) gives a list of the outputs.",
)  # fmt: skip

LANGUAGES = {language.suffix.lower(): language for language in (PYTHON, MATLAB, R)}
