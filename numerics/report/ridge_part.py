"""The report's part on the ridge-function paper: its text, and the files that the text includes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import derive
from derive.barron.narrative import mass_step, representation_step
from derive.barron.spectrum import SMOOTHNESS, Spectrum
from derive.catalogue import RIDGE_MODELS
from derive.formulas.printing import escape_latex
from numerics.report.captions import LINE, floating
from numerics.report.results import Expansions, theorems_and_expansions
from numerics.results.derivation import latex_steps
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout, plain_headers
from numerics.results.plots import panels
from numerics.results.renderers import render
from numerics.ridge.fitting.fit import fit
from numerics.ridge.networks.build import network
from numerics.ridge.networks.widths import Widths, error_against_width, least_bound
from numerics.ridge.norms import barron
from numerics.ridge.summaries import exact_cell, value_cell
from numerics.support.files import write_file
from numerics.support.progress import listening, with_progress

_SCOPE = r"""\clearpage\part{Approximation by ridge functions}
\section{The problem}
Following Klusowski and Barron (arXiv 1607.07819), a target
$f(x) = \int A(\omega) \cos(\omega^\top x + \beta(\omega))\, d\omega$ is approximated on $[-1, 1]^d$ by
\[
f_m(x) = \mathrm{Taylor}_k f(x) + \frac{V}{m} \sum_{j=1}^m b_j\, (a_j^\top x - t_j)_+^k, \qquad
|b_j| \leq 1, \quad \lVert a_j \rVert_1 = 1, \quad 0 \leq t_j \leq 1,
\]
where $k = 0, 1, 2$ gives the step, the ReLU and its square. With $s = k + 1$, the Barron norm is
$v_{f,s} = \int \lVert \omega \rVert_1^s A$, the mass $v \leq 2 v_{f,s}$ is that of the representation below, and
$V = v/k!$. The $L^2$ norm is under the uniform probability measure. A bound is on the expectation over the draws. It
is marked [paper] if the paper's introduction states it, [recalled] if it is the paper's as far as we know but was not
checked against its text, and [ours] if it was proved for sharpbounds.
"""

_CLOSED_FORMS = ("sin(3*x1)*cos(x2)", "exp(-(x1^2+x2^2)/2)", "1/((1+x1^2)*(1+x2^2))", "sinc(x1)", "exp(cos(x1))")
_NUMERICAL = (*_CLOSED_FORMS, "sech(x1)", "x1*exp(-x1^2/2)", "exp(-x1^2)*cos(3*x1)")
_STUDIED = ("sin(3*x1)*cos(x2)", "exp(-(x1^2+x2^2)/2)", "exp(-(x1^2+x2^2+x3^2)/2)")
_TITLES = (r"$\sin(3x_1)\cos(x_2)$", "Gaussian, $d = 2$", "Gaussian, $d = 3$")
_METHODS = ("iid", "sparse", "grid", "equal-weight", "stratified", "refit")
_TERMS, _REFIT_TERMS, _PROVED_TERMS = (16, 64, 256, 1024), (16, 45, 128), 1024
_MOST_SEEDS = 5
_THEOREMS = ("ridge-stratified-sup", "ridge-sparse-paper-l2", "ridge-rate-dense")
_EXPANSIONS: Expansions = {
    "many-units": ("ridge-equal-weight-l2", "l2_error", "m=inf", {"k": 1, "d": 3}),
    "many-dimensions": ("ridge-stratified-sup", "sup_error", "d=inf", {"k": 2}),
}


def write_ridge_part(folder: Path, trials: int, seed: int) -> str:
    seeds = [int(state) for state in np.random.SeedSequence(seed).generate_state(min(trials, _MOST_SEEDS))]
    spectra = [derive.spectrum(target) for target in _STUDIED]
    sections = (_derivations(folder), _norm_tables(folder), _studies(folder, spectra, seeds), _fitted(folder, seeds[0]))
    stated = theorems_and_expansions(folder, _THEOREMS, _EXPANSIONS)
    return "\n".join([_SCOPE, *stated, *(text for section in sections for text in section)])


def _fitted(folder: Path, seed: int) -> Iterator[str]:
    import pandas

    generator = np.random.default_rng(seed)
    data = pandas.DataFrame(generator.uniform(-1, 1, (400, 20)), columns=[f"x{k}" for k in range(1, 21)])
    data["y"] = np.sin(3 * data.x1) * np.cos(data.x2) + abs(data.x3 - data.x4) + 0.2 * generator.standard_normal(400)
    with listening(None):
        net = fit(data, "y")
    net.plot(folder / "figures" / "fit.pdf")
    yield r"\section{A network fitted to data}"
    yield (
        r"The paper's $\ell^1$-penalised estimator is fitted to 400 samples of $\sin(3x_1)\cos(x_2) + |x_3 - x_4|$ in "
        r"20 uniform inputs, with normal noise of the variance 0.04. The optimum is not guaranteed."
    )
    yield _table(folder, "fit", "The fitted network.", net.layout())
    caption = r"The held-out error along the path of $\lambda$, and the inputs that the network uses."
    yield floating("figure", "fit", caption, r"\includegraphics[width=\linewidth]{figures/fit}")


def _derivations(folder: Path) -> Iterator[str]:
    write_file(folder / "derivations" / "representation.tex", latex_steps("", (representation_step(), mass_step())))
    yield r"\section{Derivations}\subsection{From waves to ridge functions}\input{derivations/representation}"
    ridge = [derive.load(name) for name in RIDGE_MODELS]
    derived = [model for model in ridge if not any(name.endswith("_error") for name in model.outputs)]
    for model in derived:
        write_file(folder / "derivations" / f"{model.name}.tex", latex_steps("", model.steps))
        yield rf"\subsection{{{escape_latex(model.labelled_title)}}}\input{{derivations/{model.name}}}"
    bounds = [replace(m.steps[-1], title=m.labelled_title) for m in ridge if m not in derived]
    write_file(folder / "derivations" / "bounds.tex", latex_steps("", bounds))
    yield r"\subsection{The bounds}\input{derivations/bounds}"


def _table(folder: Path, name: str, caption: str, layout: TableLayout) -> str:
    write_file(folder / "tables" / f"{name}.tex", render(replace(layout, width=LINE), "latex"))
    write_file(folder / "tables" / f"{name}.csv", render(layout, "csv"))
    stretch = 2.2 if layout.rows[0][0].latex else 1
    content = rf"\small\renewcommand{{\arraystretch}}{{{stretch}}}\input{{tables/{name}}}"
    return floating("table", name, caption, content)


def _norm_tables(folder: Path) -> Iterator[str]:
    yield r"\section{Norms and constants}"
    results = {target: barron(target, digits=8) for target in _NUMERICAL}
    closed = [*(results[target] for target in _CLOSED_FORMS), barron("exp(-sum(x[i]^2)/2)", "d")]
    by_order = [Label(f"norm {s}", f"$v_{{f,{s}}}$") for s in SMOOTHNESS]
    masses = [(Label("mass", "mass $v$"), Label.assignment("s", str(s), "s")) for s in SMOOTHNESS]
    rows = tuple((Cell.formula(r.spectrum.target.expression), *map(exact_cell, r.barron_norm.values())) for r in closed)
    headers = (*plain_headers("target"), *((label,) for label in by_order))
    yield _table(folder, "closed-forms", "Barron norms in closed form.", TableLayout(headers, rows))
    rows = tuple(
        (Cell.formula(r.spectrum.target.expression), *map(value_cell, [*r.barron_norm.values(), *r.mass.values()]))
        for r in results.values()
    )
    yield _table(folder, "norms", "Barron norms and masses.", TableLayout((*headers, *masses), rows))


def _studies(folder: Path, spectra: list[Spectrum], seeds: list[int]) -> Iterator[str]:
    curves = [_curves(spectrum, seeds) for spectrum in with_progress("networks", spectra)]
    rows = tuple(
        (Cell.formula(spectrum.target.expression), *(Cell(f"{-(slope or 0):.1f}") for slope in each.slopes.values()))
        for spectrum, each in zip(spectra, curves, strict=True)
    )
    caption = r"Minus the fitted slope of the $L^2$ error of ReLU networks in Figure~\ref{figure:ridge-errors}."
    yield _table(folder, "slopes", caption, TableLayout(plain_headers("target", *_METHODS), rows))
    yield _table(
        folder,
        "constants",
        f"Networks of {_PROVED_TERMS} units for the Gaussian with $d = 2$. The $L^2$ error is an estimate, the sup "
        "error is enclosed with proof, and $c$ is the constant at which the paper's bound equals it.",
        _constants(spectra[1], seeds[0]),
    )
    _draw(folder / "figures" / "ridge-errors.pdf", curves)
    caption = (
        f"The $L^2$ error of ReLU networks against their number of units: the root mean square over {len(seeds)} "
        "seeds (one for refit), estimated by sampling. A dotted line is the bound for the method of its colour."
    )
    yield floating("figure", "ridge-errors", caption, r"\includegraphics[width=\linewidth]{figures/ridge-errors}")


def _curves(spectrum: Spectrum, seeds: list[int]) -> Widths:
    with listening(None):
        drawn = error_against_width(spectrum, _TERMS, _METHODS[:-1], len(seeds), seed=seeds[0] % 2**63)
        return replace(
            drawn, rows=drawn.rows + error_against_width(spectrum, _REFIT_TERMS, "refit", 1, seed=seeds[0]).rows
        )


def _constants(spectrum: Spectrum, seed: int) -> TableLayout:
    rows = []
    for activation, method in (("step", "iid"), *((a, m) for a in ("relu", "relu2") for m in _METHODS[:-1])):
        net = network(spectrum, activation, _PROVED_TERMS, method, seed, certify=True)
        measured = net._measured
        numbers = [measured["l2_error"], least_bound(net, "l2"), *measured["sup_enclosure"], least_bound(net, "sup")]
        numbers.append(next(iter(measured["constants"].values()), None))
        rows.append((Cell.words(activation), Cell.words(method), *(Cell(n) if n else UNDEFINED for n in numbers)))
    l2, sup = Label.name("l2_error"), Label.words("sup error")
    grouped = [(l2, "estimate"), (l2, "bound"), (sup, "at least"), (sup, "at most"), (sup, "bound")]
    headers = (*plain_headers("activation", "method"), *((a, Label.words(b)) for a, b in grouped), (Label.name("c"),))
    return TableLayout(headers, tuple(rows))


def _draw(path: Path, curves: list[Widths]) -> None:
    with panels(path, len(curves), height=3.3) as axes:
        for panel, each, title in zip(axes, curves, _TITLES, strict=True):
            each.draw(panel, with_slopes=False)
            panel.set_title(title)
        axes[0].set_ylabel("$L^2$ error")
