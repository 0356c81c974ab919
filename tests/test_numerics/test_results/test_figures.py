"""Figures, as Matplotlib draws them and as pgfplots code."""

import io
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from helpers.latex import NASTY, compiled, needs_latex
from matplotlib.figure import Figure

import derive
import numerics
from numerics.results.figures import axis_words
from numerics.results.plots import as_mathtext

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

GRID = {"delta": "0.5:6:12", "mu": [1, 1.5], "tau": 1}


def drawn(table, **options):
    axes = Figure().add_subplot()
    assert table.plot(ax=axes, **options) is axes
    return axes


def test_curves_on_the_users_axes_differ_in_grey_and_mark_the_boundary():
    before = dict(matplotlib.rcParams)
    axes = drawn(numerics.tabulate("hard-svm", {"delta": "0.5:6:12", "mu": [0, 1]}), columns="error")
    curves = [line for line in axes.lines if line.get_label().startswith("$")]
    assert len({line.get_linestyle() for line in curves}) == 2
    assert [line.get_xdata()[0] for line in axes.lines if line not in curves] == pytest.approx([2, 3.7000], abs=1e-4)
    assert dict(matplotlib.rcParams) == before


def test_axes_follow_log_ranges_and_can_be_set_and_an_output_can_be_x():
    table = numerics.sweep("soft-svm", {"delta": 2, "mu": 1, "tau": "1:10:9:log", "pi1": 0.6})
    assert drawn(table, columns="error").get_xscale() == "log"
    axes = drawn(table, columns="error", xscale="linear", yscale="log")
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "log")
    assert drawn(table, x="error0", columns="error1").lines[0].get_xydata().T.tolist() == [
        table["error0"].tolist(),
        table["error1"].tolist(),
    ]


def test_a_first_order_transition_is_drawn_as_a_jump():
    table = numerics.sweep("bayes:lasso", {"delta": [0.1, 0.15, 0.25, 0.3], "epsilon": 0.1, "sigma": "sqrt(1e-5)"})
    for name, threshold in (("mse", 0.17207), ("mse_amp", 0.20768)):
        x, y = drawn(table, columns=name).lines[0].get_xydata().T
        (gap,) = np.flatnonzero(np.isnan(y))
        assert x[gap] == pytest.approx(threshold, abs=1e-4) and y[gap - 1] > 100 * y[gap + 1]


def test_a_figure_has_the_width_asked_for():
    numerics.tabulate("soft-svm", GRID).plot("a.svg", columns="error,rho", width="240.9pt", font_size=8)
    assert float(re.search(r'width="([\d.]+)pt"', Path("a.svg").read_text())[1]) == pytest.approx(240, abs=0.1)


def test_every_models_names_can_be_drawn():
    axes = Figure().add_subplot()
    for latex, name in {
        model.latex_of(x): x for model in derive.models() for x in (*model.symbols, *model.outputs)
    }.items():
        axes.text(0, 0, as_mathtext(axis_words(name, latex)))
    axes.figure.savefig(io.BytesIO(), format="svg")
    assert (
        drawn(numerics.sweep("ridge-iid-l2", {"v": 18.8, "k": 1, "m": [16, 64, 256]}), columns="l2_error").get_ylabel()
        == r"$L^{2}\mathrm{\ error}$"
    )


@needs_latex
@pytest.mark.skipif(
    not shutil.which("kpsewhich") or subprocess.run(["kpsewhich", "pgfplots.sty"], capture_output=True).returncode,
    reason="needs pgfplots",
)
def test_pgfplots_figures_compile():
    grid = numerics.tabulate("hard-svm", {"mu": "0.2:2:10", "delta": "0.5:8:10:log"})
    grid.plot("a.tex", columns="phase,margin")
    grid.plot("b.tex", columns="error", kind="contour", width="column")
    numerics.tabulate(["hard-svm", "soft-svm"], GRID).plot(
        "c.tex", columns="error,rho,bias", headers={"error": NASTY[:30]}
    )
    text = compiled("\n\n".join(r"\noindent" + "\n" + Path(f"{name}.tex").read_text() for name in "abc"))
    assert "inseparable" in text and "soft-svm" in text


def test_cells_on_a_logarithmic_axis_meet_midway():
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    table = numerics.tabulate("soft-svm", {"delta": "1:3:3", "tau": "0.01:100:3:log", "mu": 1})
    table.plot(x="delta", columns="error", ax=axes, kind="heatmap", yscale="log")
    assert list(axes.collections[0].get_coordinates()[:, 0, 1]) == pytest.approx([0.01, 0.1, 10, 100])


def test_a_logarithmic_axis_says_what_it_leaves_out(run, tmp_path):
    assert "left out" in run("table bayes-error mu=0.5:2:4 --y error-0.1 --yscale log --plot", tmp_path / "a.png").err
