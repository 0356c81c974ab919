"""Fits whose rows are named, weighted by zero, or held out more than once."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, ShuffleSplit

import numerics
from derive.errors import InputError
from numerics.data.reading import read_data
from numerics.ridge.networks.plot import _shortened


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"a": generator.uniform(0, 1, 60), "b": generator.uniform(0, 10, 60)})
    return table.assign(y=5 * table.a + table.b + generator.normal(0, 0.01, 60))


def test_a_row_of_a_table_is_read_by_name(table):
    table["group"] = ["u", "v"] * 30
    for inputs in (["a", "b"], ["a"], ["a", "b", "group"]):
        net = numerics.fit(table, "y", inputs=inputs, lambda_=1e-3)
        assert table[["group", "b", "y", "a"]].apply(net, axis=1).tolist() == pytest.approx(net(table))
    net = numerics.fit(table, "y", inputs=["a", "b"], lambda_=1e-3)
    assert net(pd.Series({"b": 4, "a": 0.5})) == pytest.approx(6.5, abs=0.05)
    assert net(pd.Series([0.5, 4])) == pytest.approx(6.5, abs=0.05)


def test_an_estimators_network_knows_its_names(table):
    net = numerics.NetworkRegressor(alpha=1e-3).fit(table[["a", "b"]], table.y).network_
    assert net(pd.DataFrame({"B": [4], "A": [0.5]})) == pytest.approx([6.5], abs=0.05)
    with pytest.raises(InputError, match="unknown column"):
        net(pd.DataFrame({"b": [4], "other": [0.5]}))


def test_repeated_folds_do_not_shrink_the_standard_error(table):
    def fitted(cv):
        return numerics.NetworkRegressor(alpha=0.01, cv=cv).fit(table[["a", "b"]], table.y).network_

    splits = list(KFold(3).split(table))
    assert fitted(splits * 4).path[-1] == pytest.approx(fitted(splits).path[-1])
    assert "the given split" in fitted(ShuffleSplit(1, test_size=0.5, random_state=0)).to_text()


@pytest.mark.parametrize("kind", [float, bool])
def test_rows_of_no_weight_are_as_if_deleted(table, kind):
    table["group"] = ["u", "v", "w"] * 20
    table["weight"] = (table.group != "w").astype(kind)
    table.loc[2:50:3, "y"] = np.nan
    net = numerics.fit(table, "y", sample_weight="weight", lambda_=0.01)
    deleted = numerics.fit(table[table.group != "w"], "y", sample_weight="weight", lambda_=0.01)
    assert (net.variables, net.path) == (deleted.variables, deleted.path)
    assert (net.rows, net.rows_left_out) == (40, 20)
    assert "weight of 0: 20 rows" in net.notes[0]
    with pytest.raises(InputError, match="has not seen"):
        net(table)


def test_durations_in_days_are_read_as_in_the_tables_file(table):
    table["stay"] = pd.to_timedelta([None, *range(59)], unit="D")
    assert read_data(table, "y").points[:, 2].tolist() == list(range(59))
    assert read_data(table.set_index("stay"), "y").points[:, 0].tolist() == list(range(59))


@pytest.mark.parametrize("classes", [("2", "10"), ("-1", "+1"), ("-2", "-1")])
def test_classes_that_are_numbers_are_sorted_by_value(table, classes):
    table["y"] = np.where(table.a > 0.5, classes[1], classes[0])
    data = read_data(table, "y", categories=["y"])
    assert data.response.levels == classes
    assert data.responses.tolist() == (table.a > 0.5).tolist()


def test_a_listed_name_may_have_a_comma(table):
    table = table.assign(**{"a, kg": table.a, "a,b": 1.0, "site, main": [1, 2] * 30})
    inputs = ["a", " kg", "a", "b", "site", " main"]
    net = numerics.fit(table, "y", inputs=inputs, categories=["site", " main"], lambda_=0.1)
    assert net.variables == ["a, kg", "a", "b", "site, main=1", "site, main=2"]


def test_a_long_label_keeps_its_level():
    assert _shortened("How satisfied are you with our service?=Not at all").endswith("=Not at all")
