"""Dates, comments, printed tables and cells that have a second reading."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import numerics
from derive import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data
from numerics.data.variables import Column, Kind

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(50, 9, size=(24, 3)).round(2)
    return pd.DataFrame(values, columns=["y", "a", "b"])


def saved(text):
    Path("data.csv").write_text(text, encoding="utf-8")
    return "data.csv"


def days(texts):
    return read_points(pd.DataFrame({"day": texts}), [Column("day", Kind.DATE)], [True]).points[:, 0]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["24-03-15", "24-04-16"], "two-digit year is first or last"),
        (["24.03.05", "23.11.30"], "two-digit year is first or last"),
        (["15/03/24 10:30", "29/02/23 11:00"], "two-digit year is first or last"),
        (["Fri, 24-03-15"], "two-digit year is first or last"),
        (["5/3/24", "6/3/24"], "the day or the month is first"),
        (["13/01/2024", "01/13/2024"], "in another place"),
        (["99-03-15", "15-03-99"], "in another place"),
        (["45-03-15"], "1945 or 2045"),
        (["13/13/24"], "no day of the calendar"),
    ],
)
def test_dates_whose_order_is_not_shown_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        days(texts)


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (["24-03-15", "99-12-31"], "2024-03-15"),
        (["24-03-15", "00-12-31"], "2024-03-15"),
        (["24-03-15", "31-12-99"], "2015-03-24"),
        (["24/3/15", "5/4/15"], "2015-03-24"),
        (["03/04/15", "03/24/15"], "2015-03-04"),
        (["24-03-24"], "2024-03-24"),
        (["03.04.2024"], "2024-04-03"),
        (["03.04.2024", "03.15.2024"], "2024-03-04"),
        (["15-Mar-24"], "2024-03-15"),
    ],
)
def test_one_date_can_show_the_order_of_its_column(texts, first):
    assert days(texts)[0] == np.datetime64(first).astype(int)


def test_a_sample_that_is_commented_out_is_not_fitted(table):
    data = read_data(saved("# y,a,b\n# 1,2,3\n" + table.to_csv(index=False, header=False)), "y")
    assert data.responses.tolist() == table["y"].tolist()
    assert data.notes == ["Left out as comments: row 2."]


@pytest.mark.parametrize("line", ["(1),(2),(3),(4)", ",(1),(2),(3)", "1,2,3,4"])
def test_a_line_that_numbers_the_columns_is_no_sample(table, line):
    table.index = [f"town {number}" for number in range(24)]
    data = read_data(saved(f"town,y,a,b\n{line}\n" + table.to_csv(header=False)), "y")
    assert data.responses.tolist() == table["y"].tolist()
    assert "Left out as text that is no sample: row 2." in data.notes


def test_a_sample_may_count_from_one(table):
    assert read_data(saved("y,a,b\n1,2,3\n" + table.to_csv(index=False, header=False)), "y").responses[0] == 1


@pytest.mark.parametrize("index", [True, False])
def test_a_printed_table_keeps_each_name_above_its_column(table, index):
    data = read_data(saved(table.to_string(index=index)), "y")
    assert np.array_equal(np.column_stack([data.responses, data.points]), table)
    with pytest.raises(InputError, match="cells and the header has"):
        read_data(saved(table.rename(columns={"b": "body mass"}).to_string(index=index)), "y")


def test_a_first_row_of_means_for_all_is_left_out(table):
    table.index = [f"town {number}" for number in range(24)]
    means = table.mean().round(3).to_frame("All").T
    assert read_data(saved(pd.concat([means, table]).to_csv()), "y").responses.tolist() == table["y"].tolist()


def test_millions_do_not_mix_with_plain_numbers(table):
    amounts = [f"${value} M" for value in table["a"][1:]]
    with pytest.raises(InputError, match="one unit"):
        read_data(table.assign(a=["950000", *amounts]), "y")


@pytest.mark.parametrize("texts", [["12 pm", "1 pm", "2 pm"], ["0.0₄5", "0.0₃5", "0.0₂5"]])
def test_hours_and_lowered_digits_are_not_plain_numbers(table, texts):
    assert set(read_data(table.assign(a=texts * 8), "y").columns[0].levels) == set(texts)


def test_levels_that_are_joined_are_named(table):
    data = read_data(table.assign(a=["5 mW", "5 mW", "5 MW", "9 kW"] * 6), "y")
    assert "Read as a level in another spelling: 5 MW as 5 mW." in data.notes


def test_a_decimal_is_a_number_whatever_the_mark_of_other_columns():
    table = pd.DataFrame({"a": [Decimal("1.250"), Decimal("2.500")] * 6, "y": ["1,5", "2,5", "4,5"] * 4})
    assert read_data(table, "y").points[:2, 0].tolist() == [1.25, 2.5]


@pytest.mark.parametrize("dtype", ["int64", "Int64"])
def test_long_codes_stay_apart_as_in_the_tables_file(table, dtype):
    table["a"] = pd.array(10**18 + np.arange(24) % 3, dtype)
    assert read_data(table, "y", categories=["a"]).columns[0].levels == tuple(str(10**18 + k) for k in range(3))


def test_sparse_columns_are_read(table):
    assert np.array_equal(read_data(table.astype(pd.SparseDtype(float, 0)), "y").points, table[["a", "b"]])


def test_series_in_different_orders_are_not_paired_by_position(table):
    net = numerics.fit(table.assign(y=table["a"] - table["b"]), "y")
    assert np.array_equal(net(dict(table)), net(table))
    with pytest.raises(InputError, match="different orders"):
        net({"a": table["a"].sort_values(), "b": table["b"]})


def test_a_masked_entry_is_missing(table):
    net = numerics.fit(table.assign(y=table["a"] - table["b"]), "y")
    masked = np.ma.masked_array(table["a"].to_numpy()[:2], mask=[True, False])
    other = table["b"].to_numpy()[:2]
    for values in (net(masked, other), net({"a": masked, "b": other})):
        assert np.isnan(values).tolist() == [True, False]
