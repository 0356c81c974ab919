"""Tables as pandas, R, NumPy, Stata and spreadsheets in other languages really hold them."""

import numpy as np
import pandas as pd
import pytest
from helpers.data_files import saved

from derive import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data
from numerics.data.sources import Dialect


@pytest.fixture
def table():
    generator = np.random.default_rng(3)
    return pd.DataFrame(generator.uniform(1, 9, (40, 3)).round(2), columns=["a", "b", "y"])


def assert_reads_as(source, table, response="y"):
    data = read_data(source, response)
    assert data.responses.tolist() == table[response].tolist()
    assert data.points[:, -2:].tolist() == table.drop(columns=response).to_numpy().tolist()
    return data


@pytest.mark.parametrize("statistics", [None, ["count", "sum"], ["min", "max"], ["median"], ["sum", "mean"]])
def test_summaries_that_a_pandas_index_labels_are_left_out(table, statistics):
    summaries = table.describe() if statistics is None else table.agg(statistics)
    assert assert_reads_as(pd.concat([table, summaries]), table).rows_left_out == len(summaries)


@pytest.mark.parametrize("is_below", [True, False])
@pytest.mark.parametrize(
    ("label", "last", "statistic"),
    [
        ("{} Ergebnis", "Gesamtergebnis", "sum"),
        ("Zwischensumme", "Gesamtsumme", "sum"),
        ("Итог {}", "Общий итог", "sum"),
        ("Gemiddelde {}", "Eindgemiddelde", "mean"),
        ("{} Count", "Grand Count", "count"),
        ("{} Max", "Grand Max", "max"),
    ],
)
def test_subtotals_in_any_language_are_left_out(table, label, last, statistic, is_below):
    rows = []
    for place, region in enumerate(["Nord", "Ost", "Süd", "West"]):
        group = table[10 * place : 10 * place + 10]
        samples = [(region, *row) for row in group.to_numpy()]
        subtotal = (label.format(region), *group.agg(statistic).round(3))
        rows += [*samples, subtotal] if is_below else [subtotal, *samples]
    rows.append((last, *table.agg(statistic).round(3)))
    assert_reads_as(pd.DataFrame(rows, columns=["region", "a", "b", "y"]), table)


def test_a_control_after_each_group_is_no_subtotal():
    arms = (["treated"] * 4 + ["control"]) * 3
    for seed in range(200):
        scores = np.random.default_rng(seed).integers(1, 6, (15, 2))
        assert len(read_data(pd.DataFrame({"arm": arms, "x": scores[:, 0], "y": scores[:, 1]}), "y").points) == 15


@pytest.mark.parametrize("prices", [["1.828 €", "1.214 €", "2.532 €"], ["1.828", "1.214", "532"]])
def test_points_that_may_separate_thousands_are_not_guessed_between_tabs(tmp_path, prices):
    path = saved(tmp_path, "price\ty\n" + "".join(f"{prices[k % 3]}\t{k * k % 11}\n" for k in range(9)))
    with pytest.raises(InputError, match="--decimal"):
        read_data(path, "y")
    assert read_data(path, "y", dialect=Dialect(decimal=",")).points[0, 0] == 1828


def test_an_index_that_was_reset_twice_is_no_input(table):
    data = assert_reads_as(table.reset_index().reset_index(), table)
    assert data.columns_left_out == ["level_0", "index"]


@pytest.mark.parametrize("separator", ["\t", " ", ";", ","])
def test_the_row_names_of_a_subset_from_r_are_no_input(tmp_path, table, separator):
    rows = [separator.join([f'"{90 - k}"', *map(str, row)]) for k, row in enumerate(table.to_numpy())]
    path = saved(tmp_path, "\n".join([separator.join(['"a"', '"b"', '"y"']), *rows]))
    assert [column.name for column in assert_reads_as(path, table).columns] == ["a", "b"]


def test_the_index_of_pandas_between_spaces_is_no_input(tmp_path, table):
    assert len(assert_reads_as(saved(tmp_path, table.to_csv(sep=" ")), table).columns) == 2


def test_the_numbered_columns_of_pandas_under_a_blank_are_a_header(tmp_path, table):
    numbered = table.assign(a=table.a.round(), b=table.b.round()).set_axis(["0", "1", "2"], axis=1)
    assert_reads_as(saved(tmp_path, numbered.to_csv()), numbered, "2")


def test_the_printed_name_of_an_index_is_no_row(tmp_path, table):
    columns = read_data(table, "y").columns
    path = saved(tmp_path, table.rename_axis("id").to_string())
    assert read_points(path, columns, [True, True]).points.tolist() == table[["a", "b"]].to_numpy().tolist()


@pytest.mark.parametrize("error", ["#NV", "#WERT!", "#VALEUR!", "#¡DIV/0!", "#N/D", "#Н/Д", "#¿NOMBRE?", "#N/A", ".a"])
def test_an_error_of_a_spreadsheet_in_any_language_is_a_missing_value(table, error):
    scores = table.assign(a=table.a.round()).astype(object)
    scores.loc[[3, 7], "a"] = error
    assert_reads_as(scores, scores.drop([3, 7]))


@pytest.mark.parametrize("delimiter", [" ", "\t"])
@pytest.mark.parametrize("response", ["a", "y"])
def test_numpy_may_have_commas_in_its_header_and_spaces_in_its_rows(tmp_path, table, response, delimiter):
    np.savetxt(tmp_path / "data.txt", table.to_numpy(), header="a, body mass, y", delimiter=delimiter)
    data = assert_reads_as(tmp_path / "data.txt", table, response)
    assert "body mass" in [column.name for column in data.columns]


def test_the_dates_of_stata_are_dates(table):
    table["day"] = ["01jan1970", "02JAN1970", "01feb1970", "31dec1970"] * 10
    assert read_data(table, "y", ["day"]).points[:4, 0].tolist() == [0, 1, 31, 364]


@pytest.mark.parametrize(
    ("zero", "amount"), [(" $-   ", " ${:.2f} "), (" -   € ", " {:.2f} € "), ("$ -", "$   {:.2f}")]
)
def test_the_dash_of_an_accountant_is_zero(table, zero, amount):
    table.loc[::3, "a"] = 0
    assert_reads_as(table.assign(a=[amount.format(value) if value else zero for value in table.a]), table)
