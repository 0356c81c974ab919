"""Blocks of summary rows, and new rows that must be read as those of the fit were."""

import numpy as np
import pandas as pd
import pytest

import numerics
from derive.errors import InputError
from numerics.data.reading import read_data


@pytest.fixture
def table():
    values = np.random.default_rng(0).uniform([10, 300, 50], [90, 700, 250], (40, 3)).round(2)
    return pd.DataFrame(values, columns=["a", "b", "y"], index=[f"site {k}" for k in range(40)])


def summaries(table, labels):
    rows = {
        "Mean": table.mean(),
        "SD": table.std(),
        "SEM": table.sem(),
        "N": table.count(),
        "CV%": 100 * table.std() / table.mean(),
        "95% CI": 2.02 * table.sem(),
        "Min": table.min(),
        "Max": table.max(),
        "Range": table.max() - table.min(),
        "Median": table.median(),
        "Q1": table.quantile(0.25),
        "Q3": table.quantile(0.75),
        "Total": table.sum(),
    }
    return pd.DataFrame([rows[label] for label in labels], index=labels).round(3)


def responses_read(*parts):
    return read_data(pd.concat(parts).rename_axis("name"), "y", ["a", "b"]).responses.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        ["Mean", "SD", "SEM"],
        ["N", "Mean", "SD"],
        ["Mean", "SD", "CV%"],
        ["Mean", "95% CI"],
        ["Min", "Max", "Range"],
        ["Median", "Q1", "Q3"],
    ],
)
def test_a_block_of_statistics_is_left_out_whole(table, labels):
    assert responses_read(table, summaries(table, labels)) == table.y.tolist()


def test_a_description_by_pandas_is_left_out(table):
    assert responses_read(table, table.describe()) == table.y.tolist()


def test_summaries_may_stand_at_the_top(table):
    assert responses_read(summaries(table, ["Mean", "SD"]), table) == table.y.tolist()
    assert responses_read(summaries(table, ["Total"]).set_axis(["United States"]), table) == table.y.tolist()


@pytest.mark.parametrize("labels", [["Total"], ["Mean"], ["N", "Mean", "SD"]])
@pytest.mark.parametrize("direction", [1, -1])
def test_each_group_may_have_its_summaries_above_or_below(table, labels, direction):
    parts = []
    for start in range(0, 40, 10):
        group = table[start : start + 10]
        parts += [group, summaries(group, labels)]
    parts = [*parts, summaries(table, ["Total"])][::direction]
    assert sorted(responses_read(*parts)) == sorted(table.y)


@pytest.mark.parametrize("unit", [1, 10])
def test_a_total_of_rounded_entries_is_left_out(table, unit):
    rounded = (table / unit).round() * unit
    total = summaries(rounded, ["Total"]) + unit * np.array([1, -2, 2])
    assert responses_read(rounded, total) == rounded.y.tolist()


@pytest.mark.parametrize("names", [["average", "good"], ["N", "SE", "SD", "Q1"], ["min", "max"]])
def test_levels_that_look_like_labels_are_samples(table, names):
    table.index = np.resize(names, len(table))
    assert responses_read(table) == table.y.tolist()
    assert responses_read(table, summaries(table, ["Total"])) == table.y.tolist()


@pytest.mark.long
def test_counts_that_add_up_by_chance_do_not_make_a_level_a_label():
    generator = np.random.default_rng(0)
    for _ in range(100):
        counts = pd.DataFrame(generator.poisson(3, (30, 3)), columns=["a", "b", "y"])
        counts["setting"] = generator.choice(["min", "max"], 30)
        assert read_data(counts, "y").rows_left_out == 0


def test_a_sample_named_like_a_statistic_may_follow_a_subtotal(table):
    table = table.rename({"site 20": "SE"})
    assert responses_read(table[:20], summaries(table[:20], ["Total"]), table[20:]) == table.y.tolist()


def test_a_call_reads_decimal_commas_as_the_fit_did(table):
    texts = pd.DataFrame({"x": [str(x).replace(".", ",") for x in table.a], "y": 2 * table.a.to_numpy()})
    net = numerics.fit(texts, "y")
    assert net(pd.DataFrame({"x": ["25,125", "40,5"]})) == pytest.approx([50.25, 81], abs=0.1)
    with pytest.raises(InputError, match="decimals or of thousands; pass numbers"):
        net({"x": "25,125"})


def test_a_call_doubts_points_that_would_leave_the_range_of_the_fit(table):
    net = numerics.fit(pd.DataFrame({"x": 100 * table.a, "y": table.a}), "y")
    with pytest.raises(InputError, match="decimals or of thousands"):
        net({"x": "2.500"})
    assert net({"x": 2.125}) == net(2.125)


def test_one_column_of_decimal_commas_is_not_two(table, tmp_path):
    path = tmp_path / "table.csv"
    table.assign(y=2 * table.a)[["a", "y"]].to_csv(path, sep=";", decimal=",", header=False, index=False)
    numerics.fit(path, "2").save(tmp_path / "net.json")
    path.write_text("21,5\n32,75\n40\n")
    with pytest.raises(InputError, match="may part two columns"):
        numerics.predict(tmp_path / "net.json", path)
    with pytest.warns(Warning, match="no header"):
        assert numerics.predict(tmp_path / "net.json", path, decimal=",") == pytest.approx([43, 65.5, 80], abs=0.1)


def test_numbered_columns_are_matched_in_any_order(table, tmp_path):
    path = tmp_path / "table.csv"
    table.assign(y=3 * table.a - table.b).to_csv(path, header=False, index=False)
    rows = pd.read_csv(path, header=None)
    for net in (numerics.fit(path, "3", inputs=["2", "1"]), numerics.fit(rows, 2, inputs=[1, 0])):
        assert net(rows[[0, 1]]) == pytest.approx(rows[2].to_numpy(), abs=0.5)
        assert net(rows.loc[0, [0, 1]]) == pytest.approx(rows[2][0], abs=0.5)


def test_weights_labelled_in_another_order_are_refused(table):
    with pytest.raises(InputError, match="row labels in another order"):
        numerics.fit(table.sort_values("a"), "y", sample_weight=table.b)
