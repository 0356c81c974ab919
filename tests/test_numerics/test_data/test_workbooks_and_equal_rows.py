"""Workbooks as people lay them out, percentages in new rows, and the reported error where rows are equal."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import numerics
from derive import InputError
from numerics.data.reading import read_data
from numerics.data.sources import Dialect

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(12, 2)).round(3)
    return pd.DataFrame({"site": np.repeat(["N", "S", "W"], 4), "a": values[:, 0], "y": values[:, 1]})


def saved(text):
    Path("data.csv").write_text(text)
    return "data.csv"


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return book


def assert_reads_as(table):
    found = read_data("data.xlsx", "y")
    expected = read_data(table, "y")
    assert found.columns == expected.columns
    assert found.points.tolist() == expected.points.tolist()
    assert found.responses.tolist() == table["y"].tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_standard_error_counts_equal_rows_as_separate_observations(weighted):
    generator = np.random.default_rng(0)
    x = generator.integers(0, 2, (1000, 1))
    y = generator.random(1000) < 0.2 + 0.5 * x[:, 0]
    weights = generator.exponential(size=1000) * (np.arange(1000) % 9 > 0) if weighted else np.ones(1000)
    model = numerics.NetworkClassifier().fit(x, y, weights)
    losses = -np.log(model.predict_proba(x)[np.arange(1000), y.astype(int)])
    shares = weights / weights.sum()
    expected = np.linalg.norm(shares * (losses - shares @ losses))
    assert min(model.network_.path, key=lambda step: step["error"])["stderr"] == pytest.approx(expected, rel=0.1)


def test_many_equal_rows_are_not_blamed_as_one():
    x = np.tile(np.arange(40.0), 10)
    y = x / 40
    x[:40], y[:40] = 0, 0
    y[:10] = 9
    net = numerics.NetworkRegressor(cv=[(np.arange(20, 400), np.arange(400))]).fit(x[:, None], y).network_
    assert not any("Huber" in note for note in net.notes)


def test_a_merged_cell_holds_for_each_of_its_rows(table):
    workbook([list(table), *table.to_numpy().tolist()], "A2:A5", "A6:A9", "A10:A13")
    assert_reads_as(table)


def test_an_index_that_pandas_merges(table):
    table.set_index(["site", "a"]).to_excel("data.xlsx")
    assert_reads_as(table)


@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([["site", "Results"], [None, "a", "y"]], ["A1:A2", "B1:C1"]),
        ([["site", "a", "y"], [None, "kg"]], ["A1:A2", "C1:C2"]),
        ([["site", "a", "y"], []], ["A1:A2", "B1:B2", "C1:C2"]),
        ([["Trial"], [], ["site", "a", "y"]], ["A1:C2"]),
    ],
)
def test_headers_of_merged_cells(table, header, merged):
    workbook([*header, *table.to_numpy().tolist()], *merged)
    assert_reads_as(table)


def test_a_hidden_sheet_gives_way_to_a_visible_one(table):
    with pd.ExcelWriter("data.xlsx") as writer:
        table.assign(y=table["y"] + 1).to_excel(writer, sheet_name="old", index=False)
        table.to_excel(writer, sheet_name="new", index=False)
        writer.book.active = 1
        writer.book["old"].sheet_state = "hidden"
    assert_reads_as(table)
    assert read_data("data.xlsx", "y", dialect=Dialect(sheet="old")).responses[0] > table["y"][0]


def rates(sign):
    return numerics.fit(saved("rate,y\n" + "".join(f"{k}{sign},{2 * k}\n" for k in range(1, 31))), "y")


def test_new_rows_may_not_drop_the_percent_sign():
    net = rates("%")
    for text in ("5%", "0.05"):
        assert numerics.predict(net, saved(f"rate\n{text}\n")) == pytest.approx([10], abs=0.1)
    for text in ("5", "0.5"):
        with pytest.raises(InputError, match="in percent"):
            numerics.predict(net, saved(f"rate\n{text}\n"))
    with pytest.raises(InputError, match="in percent"):
        net(pd.DataFrame({"rate": [5]}))


def test_new_rows_may_add_the_percent_sign_only_to_shares():
    with pytest.raises(InputError, match="plain numbers of up to 30"):
        numerics.predict(rates(""), saved("rate\n5%\n"))
    assert numerics.predict(rates("e-2"), saved("rate\n5%\n")) == pytest.approx([10], abs=0.1)


@pytest.mark.parametrize("form", ["{0}Q{1}", "{0} Q{1}", "{0}-Q{1}", "{0}q{1}", "Q{1} {0}"])
def test_a_quarter_is_its_first_day(form):
    quarters = [(1974, 1), (1974, 2), (1974, 4), (1975, 3)]
    text = "when,y\n" + "".join(f"{form.format(*each)},{y}\n" for each, y in zip(quarters, [3, 1, 7, 2.5], strict=True))
    days = [(datetime.date(year, 3 * quarter - 2, 1) - datetime.date(1970, 1, 1)).days for year, quarter in quarters]
    assert read_data(saved(text), "y", ["when"]).points[:, 0].tolist() == days


def test_fortran_exponents_are_numbers_and_codes_are_not():
    data = read_data(saved("a room y\n1.3D-03 3D-01 1\n-.25D+02 3D-02 7\n4.d0 3D-01 2.5\n0.5D0 3D-02 4\n"), "y")
    assert data.points[:, 0].tolist() == [0.0013, -25, 4, 0.5]
    assert data.columns[1].levels == ("3D-01", "3D-02")
