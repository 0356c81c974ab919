"""The report's part on Kammoun and Alouini's paper about support vector machines (SVMs) in high dimensions.

It gives the paper's theorems, derivations, tables and figures. Two of its models are phase boundaries in
delta, the number of samples per feature. Below "svm-threshold" the data are separable, and above "svm-collapse" the
soft margin's weights are exactly 0.

Each section is a generator. It writes the files that it includes into the report's folder, and yields its lines of
LaTeX. The paper's three theorems come first, and `_SCOPE` then defines the symbols of the tables and figures.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import derive
from derive.formulas.printing import escape_latex
from derive.model import Model
from derive.model.presentation import steps_at
from numerics.report import svm_figures
from numerics.report.captions import LINE, floating
from numerics.report.results import Expansions, theorems_and_expansions
from numerics.report.svm_figures import Simulator
from numerics.results.derivation import latex_steps
from numerics.support.files import write_file
from numerics.support.progress import listening, with_progress
from numerics.workflows.tabulate import tabulate

_HEADING = r"\part{Hard- and soft-margin support vector machines}"
_SCOPE = r"""\section{The problem and its outputs}
A sample of class $y = \pm 1$ is $x = y\boldsymbol{\mu} + \sigma z$ in $p$ dimensions, where $z$ is standard normal
and $\lVert\boldsymbol{\mu}\rVert = \mu$. Class~1 has the label $1$ and the share $\pi_1$; class~0 has the rest.
There are $n$ samples, and $n/p \to \delta$. The two machines are
\begin{align*}
\text{hard margin:}\quad & \min_{w, b}\; \lVert w \rVert^2
  \quad\text{subject to}\quad y_i (w^\top x_i + b) \geq 1, \\
\text{soft margin:}\quad & \min_{w, b}\; \lVert w \rVert^2
  + \frac{\tau}{p} \sum_{i=1}^n \max\bigl(0,\, 1 - y_i (w^\top x_i + b)\bigr).
\end{align*}
The outputs are the limits of $q_0 = \lVert w \rVert$, the margin $1/q_0$, the alignment $\rho$ (the cosine between
$w$ and $\boldsymbol{\mu}$), the bias $b$ and the error rates $\varepsilon_0$, $\varepsilon_1$ and $\varepsilon$.
The formulas of Section~\ref{sec:derivations} were computed from the two losses, in this normalisation; theorem
numbers are those of Kammoun and Alouini (arXiv 2003.12972). Every value of a limit in Section~\ref{sec:tables} is
enclosed by ball arithmetic and is right to one unit of its last digit. That finite problems converge to these
limits is the paper's theorem, which the simulations of Section~\ref{sec:figures} illustrate. Unless stated
otherwise, $\sigma = 1$ and $\pi_1 = 1/2$.
"""


class _ReportTable(NamedTuple):
    """A table of some `models` over a `grid` of parameters, with every digit proved.

    `style` has the keywords of `Table.to_latex`. If `simulated`, results on simulated data stand beside the limits.
    """

    name: str
    models: str
    grid: dict[str, Any]
    style: dict[str, Any]
    caption: str
    simulated: bool = False


_TABLES = (
    _ReportTable(
        "threshold", "svm-threshold", {"mu": "0,0.5,1,1.5,2,3,5", "pi1": "0.5,0.7,0.9,0.99"},
        {"columns": "delta_star", "pivot": "pi1", "digits": 10}, r"The separability threshold $\delta^*$.",
    ),
    _ReportTable(
        "collapse", "svm-collapse", {"mu": "0:1:5", "pi1": "0.6,0.8,0.9,0.99"}, {"pivot": "pi1", "digits": 10},
        r"The collapse boundary $\delta_c$. Where it is infinite, the weights never collapse.",
    ),
    _ReportTable(
        "hard-svm", "hard-svm", {"delta": "0.5,1,2,3,4,5", "mu": 1, "pi1": 0.7},
        {"columns": "margin,rho,bias,error0,error1,error"}, r"The hard margin at $\mu = 1$ and $\pi_1 = 0.7$.",
    ),
    _ReportTable(
        "soft-svm", "soft-svm", {"delta": "2,5,15", "tau": "1,10,100", "mu": 0.5, "pi1": 0.9},
        {"columns": "phase,q0,rho,bias,support_fraction,error"},
        r"The soft margin at $\mu = 0.5$ and $\pi_1 = 0.9$. A dash marks what is undefined for zero weights.",
    ),
    _ReportTable(
        "errors", "hard-svm,soft-svm,bayes-error", {"delta": "0.5,1,2,4,8,16", "tau": "0.1,1,10", "mu": 1.5},
        {"columns": "error", "pivot": "tau", "decimals": 6}, r"Error rates at $\mu = 1.5$.",
    ),
    _ReportTable(
        "simulated", "soft-svm", {"delta": "1,2,4", "mu": 1.5, "tau": 3, "pi1": 0.7}, {"columns": "q0,rho,error"},
        r"The soft margin at $\mu = 1.5$, $\tau = 3$ and $\pi_1 = 0.7$ beside LIBSVM, with standard errors.",
        simulated=True,
    ),
)  # fmt: skip


_EXPANSIONS: Expansions = {
    "many-samples": ("soft-svm", "error", "delta=inf", {"mu": 1, "tau": 1}),
    "large-cost": ("soft-svm", "error", "tau=inf", {"mu": 1, "delta": 2}),
    "at-the-threshold": ("hard-svm", "margin", "delta=delta_star-", {"mu": 1}),
}


def write_svm_part(folder: Path, simulator: Simulator) -> str:
    """Write this part's files into the folder, and return its LaTeX."""
    sections = (
        _HEADING,
        *theorems_and_expansions(folder, ("svm-threshold", "hard-svm", "soft-svm"), _EXPANSIONS),
        _SCOPE,
        *_derivations(folder),
        *_tables(folder, simulator),
        *_figures(folder, simulator),
    )
    return "\n".join(sections)


def _derivations(folder: Path) -> Iterator[str]:
    yield r"\section{Derivations}\label{sec:derivations}"
    soft = derive.load("soft-svm")
    for name in ("soft-svm", "hard-svm", "svm-threshold", "svm-collapse", "bayes-error"):
        model = derive.load(name)
        write_file(folder / "derivations" / f"{name}.tex", _without_repeats(model, None if model is soft else soft))
        yield rf"\subsection{{{escape_latex(model.title)}}}\label{{sec:{name}}}"
        yield rf"\input{{derivations/{name}}}"


def _without_repeats(model: Model, earlier: Model | None) -> str:
    """A model's derivation in LaTeX, which refers to an `earlier` model's section for the steps that they share."""
    steps = steps_at(model, {})
    if earlier is None:
        return latex_steps(model.citation, steps)
    repeated = [number for number, step in enumerate(model.steps, 1) if step in earlier.steps]
    return latex_steps(model.citation, steps, omit=repeated, shown_in=rf"Section~\ref{{sec:{earlier.name}}}")


def _tables(folder: Path, simulator: Simulator) -> Iterator[str]:
    yield r"\section{Tables}\label{sec:tables}"
    for table in _TABLES:
        comparison = tabulate(table.models.split(","), table.grid, certify=True)
        if table.simulated:
            comparison = comparison.simulate(simulator.features, simulator.trials, simulator.seed)
        style = dict(table.style)
        if "decimals" not in style:
            style.setdefault("digits", 6)
        write_file(folder / "tables" / f"{table.name}.tex", comparison.to_latex(**style, table_width=LINE))
        write_file(folder / "tables" / f"{table.name}.csv", comparison.to_csv(columns=style.get("columns")))
        yield floating("table", table.name, table.caption, rf"\small\input{{tables/{table.name}}}")


_DIAGRAM = r"The soft margin's phases and norm at $\pi_1 = 0.9$ and $\tau = 1$. The curve is the collapse boundary."


def _draw_diagram(path: Path, _: Simulator) -> None:
    grid = tabulate("soft-svm", {"mu": "0.02:0.8:60", "delta": "0.5:20:60", "pi1": 0.9, "tau": 1})
    grid.plot(path, columns="phase,q0", width="page")


def _figures(folder: Path, simulator: Simulator) -> Iterator[str]:
    """The section of figures, which opens by saying how their markers were simulated."""
    yield r"\section{Figures}\label{sec:figures}"
    yield (
        f"Curves are limits. Markers are means over {simulator.trials} data sets, with bars of two standard errors. "
        f"SVMs are fitted by LIBSVM with $p = {simulator.features}$; a hard margin is fitted only to the data sets "
        f"that are shown to be separable. A boundary is located by growing a data set with "
        f"$p = {simulator.boundary_features}$ until it is shown to have changed phase.\n"
    )
    figures: list[tuple[str, str, Callable[[Path, Simulator], None]]] = [
        ("phases", svm_figures.PHASES_CAPTION, svm_figures.draw_phases),
        ("diagram", _DIAGRAM, _draw_diagram),
        *((study.name, study.caption, study.draw) for study in svm_figures.STUDIES),
        ("comparison", svm_figures.COMPARISON_CAPTION, svm_figures.draw_comparison),
    ]
    for name, caption, draw in with_progress("figures", figures):
        with listening(None):
            draw(folder / "figures" / f"{name}.pdf", simulator)
        yield floating("figure", name, caption, rf"\includegraphics[width=\linewidth]{{figures/{name}}}")
