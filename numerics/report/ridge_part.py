"""The report's part on Klusowski and Barron's paper about approximation by ridge functions, or one-layer networks.

It has the derivations of the error bounds, tables of Barron norms for some target functions, the measured errors of
networks of many widths, and one network fitted to data. A `Spectrum` is a target's Fourier measure. A "method" is a way
to choose a network's units: "refit" chooses them by least squares, and the others draw them at random, as "iid" does
independently.

Each section is a generator, which writes the files that it includes into the report's folder and yields its lines of
LaTeX. `_SCOPE`, the opening text, defines the symbols. `listening(None)` hides the progress of an inner step.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import derive
from derive.barron.narrative import mass_step, representation_step
from derive.barron.spectrum import SMOOTHNESS, Spectrum
from derive.catalogue import ridge_models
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

# The targets whose norms are tabulated as formulas, and as numbers.
_CLOSED_FORMS = ("sin(3*x1)*cos(x2)", "exp(-(x1^2+x2^2)/2)", "1/((1+x1^2)*(1+x2^2))", "sinc(x1)", "exp(cos(x1))")
_NUMERICAL = (*_CLOSED_FORMS, "sech(x1)", "x1*exp(-x1^2/2)", "exp(-x1^2)*cos(3*x1)")

# The targets for which networks are built, with the titles of their panels.
_GAUSSIAN = "exp(-(x1^2+x2^2)/2)"
_STUDIED = {
    "sin(3*x1)*cos(x2)": r"$\sin(3x_1)\cos(x_2)$",
    _GAUSSIAN: "Gaussian, $d = 2$",
    "exp(-(x1^2+x2^2+x3^2)/2)": "Gaussian, $d = 3$",
}
_DRAWING_METHODS = ("iid", "sparse", "grid", "equal-weight", "stratified")
_METHODS = (*_DRAWING_METHODS, "refit")

# The numbers of units: for the methods that draw them, for refit, which is slower, and for a proof of the sup error.
_TERMS = (16, 64, 256, 1024)
_REFIT_TERMS = (16, 45, 128)
_PROVED_TERMS = 1024
_MOST_SEEDS = 5

_THEOREMS = ("ridge-stratified-sup", "ridge-sparse-paper-l2", "ridge-rate-dense")
_EXPANSIONS: Expansions = {
    "many-units": ("ridge-equal-weight-l2", "l2_error", "m=inf", {"k": 1, "d": 3}),
    "many-dimensions": ("ridge-stratified-sup", "sup_error", "d=inf", {"k": 2}),
}


def write_ridge_part(folder: Path, trials: int, seed: int) -> str:
    """Write this part's files into the folder, and return its LaTeX."""
    seeds = [int(state) for state in np.random.SeedSequence(seed).generate_state(min(trials, _MOST_SEEDS))]
    spectra = {target: derive.spectrum(target) for target in _STUDIED}
    sections = (
        _SCOPE,
        *theorems_and_expansions(folder, _THEOREMS, _EXPANSIONS),
        *_derivations(folder),
        *_norm_tables(folder),
        *_measured_errors(folder, spectra, seeds),
        *_fitted(folder, seeds[0]),
    )
    return "\n".join(sections)


def _fitted(folder: Path, seed: int) -> Iterator[str]:
    """The section on a network that is fitted to noisy samples, in which only 4 of the 20 inputs matter."""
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
    """The section of derivations. A model that bounds an error shows only its last step, which states the bound."""
    write_file(folder / "derivations" / "representation.tex", latex_steps("", (representation_step(), mass_step())))
    yield r"\section{Derivations}\subsection{From waves to ridge functions}\input{derivations/representation}"
    ridge = [derive.load(name) for name in ridge_models()]
    derived = [model for model in ridge if not any(name.endswith("_error") for name in model.outputs)]
    for model in derived:
        write_file(folder / "derivations" / f"{model.name}.tex", latex_steps("", model.steps))
        yield rf"\subsection{{{escape_latex(model.labelled_title)}}}\input{{derivations/{model.name}}}"
    bounds = [replace(model.steps[-1], title=model.labelled_title) for model in ridge if model not in derived]
    write_file(folder / "derivations" / "bounds.tex", latex_steps("", bounds))
    yield r"\subsection{The bounds}\input{derivations/bounds}"


def _table(folder: Path, name: str, caption: str, layout: TableLayout) -> str:
    """Write a table as LaTeX and as CSV, and return the float that includes it."""
    write_file(folder / "tables" / f"{name}.tex", render(replace(layout, width=LINE), "latex"))
    write_file(folder / "tables" / f"{name}.csv", render(layout, "csv"))
    has_formulas = bool(layout.rows[0][0].latex)
    stretch = 2.2 if has_formulas else 1  # fractions need taller rows
    content = rf"\small\renewcommand{{\arraystretch}}{{{stretch}}}\input{{tables/{name}}}"
    return floating("table", name, caption, content)


def _target_cell(spectrum: Spectrum) -> Cell:
    return Cell.formula(spectrum.target.expression)


def _norm_tables(folder: Path) -> Iterator[str]:
    """The tables of Barron norms for each order s of smoothness: one of formulas, and one of numbers."""
    yield r"\section{Norms and constants}"
    results = {target: barron(target, digits=8) for target in _NUMERICAL}
    closed = [results[target] for target in _CLOSED_FORMS]
    closed.append(barron("exp(-sum(x[i]^2)/2)", "d"))
    norm_headers = [(Label(f"norm {s}", f"$v_{{f,{s}}}$"),) for s in SMOOTHNESS]
    mass_headers = [(Label("mass", "mass $v$"), Label.assignment("s", str(s), "s")) for s in SMOOTHNESS]
    headers = (*plain_headers("target"), *norm_headers)
    rows = [(_target_cell(norms.spectrum), *map(exact_cell, norms.barron_norm.values())) for norms in closed]
    yield _table(folder, "closed-forms", "Barron norms in closed form.", TableLayout(headers, tuple(rows)))
    rows = []
    for norms in results.values():
        values = [*norms.barron_norm.values(), *norms.mass.values()]
        rows.append((_target_cell(norms.spectrum), *map(value_cell, values)))
    yield _table(folder, "norms", "Barron norms and masses.", TableLayout((*headers, *mass_headers), tuple(rows)))


def _measured_errors(folder: Path, spectra: dict[str, Spectrum], seeds: list[int]) -> Iterator[str]:
    """The errors of real networks: their rates of decay, their sizes beside the bounds, and a figure."""
    curves = [_curves(spectrum, seeds) for spectrum in with_progress("networks", list(spectra.values()))]
    rows = []
    for spectrum, widths in zip(spectra.values(), curves, strict=True):
        rates = [-(slope or 0) for slope in widths.slopes.values()]
        rows.append((_target_cell(spectrum), *(Cell(f"{rate:.1f}") for rate in rates)))
    caption = r"Minus the fitted slope of the $L^2$ error of ReLU networks in Figure~\ref{figure:ridge-errors}."
    yield _table(folder, "slopes", caption, TableLayout(plain_headers("target", *_METHODS), tuple(rows)))
    caption = (
        f"Networks of {_PROVED_TERMS} units for the Gaussian with $d = 2$. The $L^2$ error is an estimate, the sup "
        "error is enclosed with proof, and $c$ is the constant at which the paper's bound equals it."
    )
    yield _table(folder, "constants", caption, _constants(spectra[_GAUSSIAN], seeds[0]))
    _draw(folder / "figures" / "ridge-errors.pdf", curves)
    caption = (
        f"The $L^2$ error of ReLU networks against their number of units: the root mean square over {len(seeds)} "
        "seeds (one for refit), estimated by sampling. A dotted line is the bound for the method of its colour."
    )
    yield floating("figure", "ridge-errors", caption, r"\includegraphics[width=\linewidth]{figures/ridge-errors}")


def _curves(spectrum: Spectrum, seeds: list[int]) -> Widths:
    """One target's error against the number of units, for every method."""
    with listening(None):
        # The seeds of the networks count up from this one. The remainder keeps all of them below 2^64.
        drawn = error_against_width(spectrum, _TERMS, _DRAWING_METHODS, len(seeds), seed=seeds[0] % 2**63)
        refitted = error_against_width(spectrum, _REFIT_TERMS, "refit", 1, seed=seeds[0])
    return replace(drawn, rows=drawn.rows + refitted.rows)


def _constants(spectrum: Spectrum, seed: int) -> TableLayout:
    """A row for each kind of network: its errors, their bounds, and the c that makes the paper's bound tight."""
    rows = []
    for activation, method in (("step", "iid"), *product(("relu", "relu2"), _DRAWING_METHODS)):
        net = network(spectrum, activation, _PROVED_TERMS, method, seed, certify=True)
        measured = net._measured
        constant = next(iter(measured["constants"].values()), None)
        l2_numbers = [measured["l2_error"], least_bound(net, "l2")]
        sup_numbers = [*measured["sup_enclosure"], least_bound(net, "sup")]
        cells = [Cell(number) if number else UNDEFINED for number in (*l2_numbers, *sup_numbers, constant)]
        rows.append((Cell.words(activation), Cell.words(method), *cells))
    l2_headers = [(Label.name("l2_error"), Label.words(part)) for part in ("estimate", "bound")]
    sup_headers = [(Label.words("sup error"), Label.words(part)) for part in ("at least", "at most", "bound")]
    headers = (*plain_headers("activation", "method"), *l2_headers, *sup_headers, (Label.name("c"),))
    return TableLayout(headers, tuple(rows))


def _draw(path: Path, curves: list[Widths]) -> None:
    with panels(path, len(curves), height=3.3) as axes:
        for panel, widths, title in zip(axes, curves, _STUDIED.values(), strict=True):
            widths.draw(panel, with_slopes=False)
            panel.set_title(title)
        axes[0].set_ylabel("$L^2$ error")
