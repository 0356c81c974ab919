"""No row of a table is lost, and no name, date or unit is misread."""

import datetime
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import numerics
from derive import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data
from numerics.data.variables import Column, Kind

SAMPLES = Path(__file__).parents[2] / "data"
NAN = float("nan")


pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(30, 2)).round(3)
    table = pd.DataFrame({"year": range(1990, 2020), "a": values[:, 0], "spam": ["ham", "ham", "spam"] * 10})
    return table.assign(y=(table["year"] / 10 + table["a"] + values[:, 1] / 10).round(3))


def saved(text):
    Path("data.csv").write_text(text)
    return "data.csv"


def new_rows(text, *columns):
    return read_points(saved(text), columns, [True] * len(columns)).points


@pytest.mark.parametrize(
    "indexed",
    [
        lambda table: table.set_index("year"),
        lambda table: table.set_index(["year", "spam"]),
        lambda table: table.set_index("y"),
        lambda table: table.rename_axis("id"),
        lambda table: table.set_index([table.index // 3, table.index % 3]),
        lambda table: table.reset_index(names="Unnamed: 0"),
    ],
)
def test_a_table_with_an_index_is_read_like_its_csv(table, indexed):
    own = read_data(indexed(table), "y")
    file = read_data(saved(indexed(table).to_csv()), "y")
    assert sorted(column.name for column in own.columns) == ["a", "spam", "year"]
    assert own.columns == file.columns
    assert own.points.tolist() == file.points.tolist()


def test_an_index_that_a_column_repeats_is_read_once(table):
    assert read_data(table.set_index("year", drop=False), "y").columns == read_data(table, "y").columns


def test_a_fit_to_a_table_is_called_by_name(table):
    table = table.drop(columns="spam")
    net = numerics.fit(table.set_index("year"), "y", lambda_=0.01)
    expected = net(table[["year", "a"]].to_numpy()).tolist()
    assert net(table.set_index("year")).tolist() == expected
    assert net(table[["a", "year"]].rename(columns=str.upper)).tolist() == expected
    with pytest.raises(InputError, match="unknown column 'year'"):
        net(table[["a", "y"]])


def test_a_level_that_is_spelled_like_its_column_is_no_header(table):
    data = read_data(saved(table.to_csv()), "spam")
    assert [column.name for column in data.columns] == ["year", "a", "y"]
    assert data.responses.tolist() == [0, 0, 1] * 10


def test_a_first_name_may_begin_with_a_number_sign():
    assert read_data(saved("# of rooms,x\n3,1.5\n5,2.5\n4,7\n"), "# of rooms").responses.tolist() == [3, 5, 4]


@pytest.mark.parametrize("series", [[10, 20, 30], [0, 100, 200, 300], [0, *(0.125 * 2**k for k in range(10))]])
def test_the_end_of_a_series_is_no_sum(series):
    table = pd.DataFrame({"x": series, "y": 10 * np.array(series)})
    assert read_data(table, "y").points.ravel().tolist() == series
    assert new_rows(table.to_csv(), Column("x"), Column("y"))[:, 0].tolist() == series


def test_a_labelled_subtotal_may_continue_a_series():
    text = "g,x,y\na,10,2.5\na,20,3.75\na Total,30,6.25\nb,15,1.5\nb,40,2\nb,35,7\n"
    assert read_data(saved(text), "y").points[:, -1].tolist() == [10, 20, 15, 40, 35]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n10,5\n30,5\n40,5\n", [10, 30, 40]),
        ("case,a,b\nmin,100,10\nmax,900,70\nmean,500,40\n", [100, 900, 500]),
        ("case,a,b\nu,100,10\nv,900,70\nTotal,1000,80\n", [100, 900]),
        ("a,b\n1,2\n,\n\n7,3\n,\n", [1, NAN, 7]),
        ("a,b\n1,2\n7,\n4,1\n", [1, NAN, 4]),
        ("name,a,b\nu,1,2\nv,7,3\nw,,\n", [1, 7, NAN]),
        ("name,a,b\nu,1,2\nv,7,3\nSource: a survey,,\n", [1, 7]),
    ],
)
def test_every_new_sample_keeps_its_place(text, expected):
    np.testing.assert_array_equal(new_rows(text, Column("a"), Column("b"))[:, 0], expected)


@pytest.mark.parametrize("gap", ["", '""'])
def test_a_gap_in_a_file_of_one_column_keeps_its_place(gap):
    np.testing.assert_array_equal(new_rows(f"a\n1\n{gap}\n7\n\n", Column("a")).ravel(), [1, NAN, 7])


def test_a_level_among_numbers_is_no_line_of_units():
    assert new_rows("k\n3+\n1\n2\n", Column("k", Kind.CATEGORY, ("1", "2", "3+"))).argmax(axis=1).tolist() == [2, 0, 1]


def test_another_unit_than_that_of_the_fit_is_refused(table):
    numerics.fit(table.assign(a=table["a"].map("{} kg".format)), "y", inputs=["a"], lambda_=0.01).save("net.json")
    assert numerics.predict("net.json", saved("a\n0.5 kg\n")) == numerics.predict("net.json", saved("a\n0.5\n"))
    with pytest.raises(InputError, match="the fit had that column in 'kg'"):
        numerics.predict("net.json", saved("a\n500 g\n"))


def test_an_exponent_is_no_unit():
    with pytest.raises(InputError, match="not a finite number"):
        new_rows("a\n1.3 E-03\n", Column("a"))


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("13/01/70", "1970-01-13"),
        ("15-Jan-72", "1972-01-15"),
        ("1/13/24 00:00", "2024-01-13"),
        ("Feb-1-1995", "1995-02-01"),
        ("2012-11-30", "2012-11-30"),
        ("1500-01-01", "1500-01-01"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_dates_of_any_year(text, day):
    expected = (datetime.date.fromisoformat(day) - datetime.date(1970, 1, 1)).days
    assert new_rows(f"d\n{text}\n", Column("d", Kind.DATE)).tolist() == [[expected]]


@pytest.mark.parametrize(("text", "message"), [("Jan-24", "a day or a year"), ("13/01/60", "1960 or 2060")])
def test_a_doubtful_year_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        new_rows(f"d\n{text}\n", Column("d", Kind.DATE))


def test_a_word_that_begins_like_a_month_is_a_level(table):
    table["spam"] = ["Marker 12", "Novel 10"] * 15
    assert read_data(table, "y").columns[-1].levels == ("Marker 12", "Novel 10")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_regressor_that_was_pickled_with_a_network_of_version_2_predicts_as_it_did():
    model = pickle.loads((SAMPLES / "regressor-network-v2.pickle").read_bytes())
    expected = [2.0804716593242047, 4.922525190368047, 26.95973623878294]
    assert model.predict([[1, 2], [5, 9], [0, 30]]) == pytest.approx(expected, rel=1e-12)
    assert clone(model).get_params() == numerics.NetworkRegressor(alpha=0.05).get_params()
