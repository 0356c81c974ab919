"""How Python, MATLAB and R spell the statements and functions of an exported solver.

The command `derive export` writes a file that solves one model's equations without this package. It prints the model's
formulas from the compiler's graph, whose nodes are elementary operations called primitives, such as exp. The printer
(`listing.py`) is the same for all three languages, and takes every difference from here. For example, the template
`assign` gives "t1 = x" in Python, "t1 = x;" in MATLAB and "t1 <- x" in R. A language's "runtime" is the fixed text that
every file has, with the root finder and the quadrature.
"""

import json
import keyword
import re
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import NamedTuple

from derive.errors import InputError, quoted

_SAME_IN_EVERY_LANGUAGE = (
    "exp", "expm1", "log1p", "abs", "sign", "floor", "sin", "cos", "tan", "sinh", "cosh", "tanh", "log", "sqrt",
    "asin", "atan", "gamma", "erf", "erfc", "select", "larger", "smaller", "binomial_sum",
)  # fmt: skip

HELPERS = {
    # The normal density and distribution function. The constants are √(2π) and √2.
    "phi": ("x", "exp(-x * x / 2) / 2.5066282746310007"),
    "Phi": ("x", "erfc(-x / 1.4142135623730951) / 2"),
    "hazard": ("x", "1 / mills(x)"),
    "softplus": ("x", "larger(x, 0) + log1p(exp(-abs(x)))"),
    "sigmoid": ("x", "1 / (1 + exp(-x))"),
    "sinc": ("x", "select(abs(x), sin(x) / x, 1)"),
    "step": ("x", "select(x, 1, 0)"),
    # The partial moments of a normal law in its tail: the first, and the recurrence for the others.
    "tail0": ("x, density", "select(x, -1, 1) * mills(abs(x)) * density"),
    "tail": ("x, k, previous, before", "x * previous + larger(k - 1, 1) * before"),
    # For estimates of rounding, where `slack` is an error. 1e300 stands for an error without bound. "doubt" gives that
    # if the error could change the sign of x, and otherwise 0. "small_beside" gives it if the error is more than a
    # thousandth of the distance, and otherwise the error itself.
    "doubt": ("x, slack", "select(slack, select(abs(x) - slack, 0, 1e300), 0)"),
    "small_beside": ("slack, distance", "select(slack - distance / 1000, 1e300, slack)"),
}
"""The primitives that no language has, each with its arguments and its formula. A file defines those that it uses.

None of them calls another. The runtimes have mills(x) = Φ(-x)/φ(x), and select(test, a, b), which is a if test > 0 and
otherwise b.
"""

ALIASES = {"max": "larger", "min": "smaller", "side": "step", "moment": "tail"}
"""The primitives that are written under another name."""


class Language(NamedTuple):
    """The syntax of one language. A field with braces in its value is a template for `str.format`."""

    suffix: str
    comment: str
    function: str
    """The first line of a function, from its name and its arguments."""
    branch: str
    """The first line of a block that runs if a number is positive."""
    end: str
    """The last line of a function or a block, if the language has one."""
    assign: str
    give: str
    """A return statement."""
    vector: str
    """An array of numbers."""
    listing: str
    """A list whose members may be of any kind or size."""
    table: str
    """A list of constants that a model has, such as eigenvalues."""
    entry: str
    """One entry of a vector, from the vector and an index."""
    member: str
    """One member of a listing, from the listing and an index."""
    handle: str
    """A function as the argument of another."""
    first_index: int
    continued: str
    """What ends a line that goes on in the next."""
    elementwise: str
    """What goes before * and / to make them act on each entry."""
    square: str
    constants: Mapping[str, str]
    natives: Mapping[str, str]
    """The primitives that the language or its runtime has, with their names there."""
    keywords: frozenset[str]
    quote: Callable[[str], str]
    """Makes a string literal."""
    usage: str
    """The sentence in a file's header that says how to call it."""

    @property
    def runtime(self) -> str:
        """The fixed part of a file, with the root finder. A line that says FORMULAS marks where the model's own go."""
        return (files("numerics.solver_files") / "runtimes" / f"solver{self.suffix}.txt").read_text(encoding="utf-8")


def _natives(**own_names: str) -> dict[str, str]:
    return {name: name for name in _SAME_IN_EVERY_LANGUAGE} | own_names


_MATLAB_WORDS = (
    "break case catch classdef continue do else elseif end endfor endfunction endif endswitch endwhile for function "
    "global if otherwise parfor persistent return spmd switch try until unwind_protect while"
)
_R_WORDS = "if else repeat while function for in next break TRUE FALSE NULL NA NA_integer_ NA_real_ NA_character_"

# MATLAB's own versions of these turn complex outside their domains, so its runtime has real ones.
_MATLAB_REAL_FUNCTIONS = {name: f"real_{name}" for name in ("power", "sqrt", "log", "log1p", "asin")}

PYTHON = Language(
    suffix=".py",
    comment="#",
    function="def {}({}):",
    branch="if {} > 0:",
    end="",
    assign="{} = {}",
    give="return {}",
    vector="[{}]",
    listing="[{}]",
    table="[{}]",
    entry="{}[{}]",
    member="{}[{}]",
    handle="{}",
    first_index=0,
    continued="",
    elementwise="",
    square="{}**2",
    constants={"pi": "np.pi", "inf": "np.inf", "nan": "np.nan"},
    natives=_natives(power="np.float_power", polygamma="polygamma"),
    keywords=frozenset(keyword.kwlist),
    quote=json.dumps,
    usage="solve(name=value, ...) gives a dict of the outputs. A name that Python reserves ends in _, as lambda_ does.",
)

MATLAB = Language(
    suffix=".m",
    comment="%",
    function="function out = {}({})",
    branch="if {} > 0",
    end="end",
    assign="{} = {};",
    give="out = {}; return",
    vector="[{}]",
    listing="{{{}}}",
    table="[{}]",
    entry="{}({})",
    member="{}{{{}}}",
    handle="@{}",
    first_index=1,
    continued=" ...",
    elementwise=".",
    square="{}.^2",
    constants={"pi": "pi", "inf": "Inf", "nan": "NaN"},
    natives=_natives(polygamma="polygamma", **_MATLAB_REAL_FUNCTIONS),
    keywords=frozenset(_MATLAB_WORDS.split()),
    quote=lambda text: "'" + text.replace("'", "''") + "'",
    usage="Call this file with pairs, as in ('name', value, ...). It gives a struct of the outputs.",
)

R = Language(
    suffix=".R",
    comment="#",
    function="{} <- function({}) {{",
    branch="if ({} > 0) {{",
    end="}",
    assign="{} <- {}",
    give="return({})",
    vector="c({})",
    listing="list({})",
    table="listed(c({}))",
    entry="{}[{}]",
    member="{}[[{}]]",
    handle="{}",
    first_index=1,
    continued="",
    elementwise="",
    square="{}^2",
    constants={"pi": "pi", "inf": "Inf", "nan": "NaN"},
    natives=_natives(power="`^`", polygamma="psigamma"),
    keywords=frozenset(_R_WORDS.split()),
    quote=lambda text: json.dumps(text, ensure_ascii=False),
    usage="After source(), solve_model(name = value, ...) gives a list of the outputs.",
)

LANGUAGES = {language.suffix.lower(): language for language in (PYTHON, MATLAB, R)}


def check_matlab_name(name: str, text: str) -> None:
    """Refuse a file name that cannot name the solver's function, since MATLAB calls a function by its file's name."""
    called = re.findall(r"\w+(?=\()", text)
    is_taken = name in MATLAB.keywords or called.count(name) > 1  # the solver's own definition accounts for one
    is_identifier = re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) is not None
    if is_taken or not is_identifier:
        raise InputError(f"MATLAB cannot call a function named {quoted(name)}; try a name like my_solver.m")
