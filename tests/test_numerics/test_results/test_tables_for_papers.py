"""Tables and macros that go into a paper fit the page, lose nothing, and record the command that made them."""

import csv
import io
import random
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers.latex import NASTY, compiled, needs_latex
from matplotlib.figure import Figure

import derive
import numerics
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout
from numerics.results.renderers import render

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def random_layout(seed, rows, columns):
    draw, keys, mantissas = random.Random(seed), min(columns - 1, seed % 4), []

    def cell():
        if (kind := draw.random()) < 0.08:
            return UNDEFINED if kind < 0.03 else Cell("no solution", is_number=False, missing=True)
        mantissas.append(f"{draw.choice([0, 7, 123])}.{len(mantissas):06d}")
        text = (
            draw.choice(["", "", "-"]) + mantissas[-1] + draw.choice(["", "", "", "e-7", "e12"] if seed % 2 else [""])
        )
        return Cell(text, stderr="0.012" if seed % 3 == 2 else None, is_best=kind > 0.9)

    def header(k):
        groups = [Label.words(f"model {k // 3} " * (1 + seed % 3))] * (seed % 2 and k >= keys)
        return (*groups, draw.choice([Label.name("lambda"), Label.name("support_fraction"), Label.words("MW mean")]))

    body = tuple(
        (*(Cell(str(row // 3**k)) for k in range(keys)[::-1]), *(cell() for _ in range(columns - keys)))
        for row in range(rows)
    )
    caption = Label.words("A caption of some length. " * (seed % 7)) if seed % 3 else None
    return TableLayout(tuple(map(header, range(columns))), body, ("note",), caption, keys=keys), mantissas


@needs_latex
def test_tables_of_any_size_fit_the_page_and_lose_nothing():
    sizes = [
        (1, 1),
        (1, 30),
        (3, 9),
        (20, 14),
        (30, 5),
        (36, 30),
        (40, 4),
        (43, 3),
        (45, 7),
        (90, 2),
        (130, 30),
        (500, 6),
    ]
    for batch in (sizes[:6], sizes[6:]):
        made = [random_layout(seed + len(batch[0]) * batch[0][0], *size) for seed, size in enumerate(batch)]
        tables = [render(layout, "latex") for layout, _ in made]
        text = compiled("\n\\clearpage\n".join(tables), r"\usepackage{booktabs,longtable}")
        assert set().union(*(values for _, values in made)) <= set(re.findall(r"\d+\.\d{6}", text))


@needs_latex
def test_a_long_table_repeats_its_header_and_only_it_needs_longtable():
    table = numerics.sweep("soft-svm", {"delta": "1:10:90", "mu": 1, "tau": 1})
    short = numerics.sweep("soft-svm", {"delta": "1:10:40", "mu": 1, "tau": 1}).to_latex(columns="error")
    assert "longtable" not in short
    bare, titled = (table.to_latex(columns="error", headers={"error": "wrong"}, **x) for x in ({}, {"caption": "Long"}))
    text = compiled(bare + titled + table.to_latex(caption="Wide"))
    assert text.count("wrong") >= 5 and "Table 1: Long" in text and "Table 2: Wide" in text and "Table 3" not in text
    assert all(text.count(f"{float(row['error']):.6f}") >= 3 for row in table)


@needs_latex
def test_special_characters_stay_text_in_latex_and_long_numbers_wrap():
    model = derive.scalarize(derive.Estimator("t^2/2", "w^2", name=NASTY))
    both = numerics.tabulate([model, "ls-svm"], {"delta": [1, 2], "mu": 1, "lambda": 1}, 120)
    text = compiled(both.to_latex(columns="error,rho", caption=NASTY, headers={"rho": NASTY}, bold="min"))
    assert r"50% of $x 1$ & \input{a} #1" in text and "[U+5B57]" in text
    assert both["ls-svm"].row(0).written("error")[-7:] in re.sub(r"\s", "", text)


def test_special_characters_stay_text_in_the_other_formats():
    model = derive.scalarize(derive.Estimator("t^2/2", "w^2", name="=1+" + NASTY))
    both = numerics.tabulate([model, "ls-svm"], {"delta": [1, 2], "mu": 1, "lambda": 1})
    tags, data, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), data.append
    parser.feed(both.to_html(columns="error", caption=NASTY))
    assert "b" not in tags and "".join(data).count(NASTY) == 3
    header = both.to_markdown(columns="error").splitlines()[0]
    assert len(re.findall(r"(?<!\\)\|", header)) == 4 and not re.search(r"(?<!\\)[$*`]|(?<!\\)<b", header)
    assert next(csv.reader(io.StringIO(both.to_csv(columns="error"))))[5] == f"'=1+{NASTY}_error"
    axes = Figure().add_subplot()
    both.plot(columns="error", ax=axes, headers={"delta": r"$\frac{$ _"})
    axes.figure.savefig("nasty.png")
    assert axes.get_legend().get_texts()[0].get_text().startswith(r"=1+50% of \$x_1\$ & \input{a}")


def test_points_line_up_and_a_repeated_parameter_is_printed_once():
    table = numerics.tabulate("soft-svm", {"mu": [1, 2], "delta": [0.25, 10], "tau": 1})
    rows = [line for line in table.to_latex(columns="error", digits=3).splitlines() if line.endswith(r"$ \\")]
    assert [row.split(" & ")[:2] for row in rows] == [
        ["$1$", "$0.25$"],
        ["", r"$10\phantom{.00}$"],
        [r"\addlinespace $2$", "$0.25$"],
        ["", r"$10\phantom{.00}$"],
    ]


def test_the_best_value_is_bold_along_a_row_or_down_a_column(run):
    def bold(line):
        return [
            [("**" in cell) for cell in row.split("|")[2:-1]]
            for row in run(f"{line} --format markdown").out.splitlines()[2:]
        ]

    line = "table hard-svm,soft-svm delta=1,9 mu=1 tau=1 --columns error,q0 --bold min:error,max:q0"
    assert bold(line) == [[False, True, True, False], [False, False, True, True]]
    assert bold("table ridge-regression lambda=0.1,1,10 delta=2 --columns mse --bold min") == [[False], [True], [False]]


def test_mathematics_in_a_caption_is_on_request(run):
    line, caption = "table soft-svm delta=1,2 mu=1 tau=1 --columns error --format latex --caption", r"5% at $\tau_1$"
    assert r"\caption{5\% at $\tau_1$}" in run(line, caption, "--math").out
    assert r"\caption{5\% at \$\textbackslash{}tau\_1\$}" in run(line, caption).out
    assert run(line, "$x", "--math").status == run(line, "$x}$", "--math").status == 2


@needs_latex
def test_quoted_numbers_are_macros(run):
    run("solve soft-svm delta=2 mu=1 tau=1 --digits 4 --macros point.tex")
    run("table hard-svm,soft-svm delta=2,4 mu=1,1.5 tau=1 --columns error --macros grid.tex --prefix my --digits 3")
    run("boundary hard-svm --for delta mu=1 --digits 5 --macros edge.tex")
    prose = r"\softSvmError, \softSvmErrorZero; \mySoftSvmError{2,1}, \myHardSvmError{4,1}; \hardSvmDelta."
    assert "0.2189, 0.2189; 0.219, no solution; 3.7000." in compiled(
        rf"\input{{point}}\input{{grid}}\input{{edge}}{prose}"
    )
    with pytest.raises(AssertionError, match="has no row 3,1"):
        compiled(r"\input{grid}\mySoftSvmError{3,1}")


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("table soft-svm delta=1,2 mu=1 tau=1 -o a.tex", "% "),
        ("show lasso -o a.md", "<!-- "),
        ("export ridge-regression -o a.py", "# "),
        ("export ridge-regression -o a.m", "% "),
        ("table soft-svm delta=1,2 mu=1 tau=1 --plot a.tex", "% "),
    ],
)
def test_a_generated_file_records_its_command(run, line, start):
    run(line)
    assert f"{start}Made by: derive {line}" in Path(line.split()[-1]).read_text()


def test_a_recorded_command_cannot_end_its_comment_and_csv_has_none(run):
    run("table soft-svm delta=1,2 mu=1 tau=1 -o a.md --caption", "a -->\nb")
    assert Path("a.md").read_text().splitlines()[-1].count("-->") == 1
    run("table soft-svm delta=1,2 mu=1 tau=1 -o a.csv")
    assert Path("a.csv").read_text().startswith("delta,")


def test_a_claim_keeps_its_derivative_in_latex(run):
    written = run("verify hard-svm diff(rho,delta)>0 delta=1..2 mu=1 --format latex").out
    assert r"$\partial_{\delta} \rho > 0$" in written


def test_macros_of_formulas_name_their_operations(run, tmp_path):
    run("table bayes-error mu=1,2 --columns error+1,error-1 --macros", tmp_path / "numbers.tex")
    assert all(f"bayesErrorError{word}One}}" in (tmp_path / "numbers.tex").read_text() for word in ("Plus", "Minus"))
