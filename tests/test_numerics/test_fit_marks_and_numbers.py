"""Weights with decimal commas, numbered columns, totals beside rates, and levels whose letter case has a meaning."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import numerics
from derive.errors import InputError
from numerics.data.reading import read_data, read_points
from numerics.data.sources import Dialect
from numerics.data.variables import Column

SAMPLES = Path(__file__).parents[1] / "data"


def saved(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_text(text)
    return path


def test_the_weights_show_the_decimal_mark(tmp_path):
    path = saved(tmp_path, "x;y;w\n1;5;0,5\n4;2;1,25\n2;7;2\n")
    assert read_data(path, "y", weights="w").weights.tolist() == [0.5, 1.25, 2]


def test_doubtful_weights_are_refused(tmp_path):
    path = saved(tmp_path, "x;y;w\n1;5;950\n4;2;1.200\n2;7;14.300\n")
    with pytest.raises(InputError, match="decimals or of thousands"):
        read_data(path, "y", weights="w")
    assert read_data(path, "y", weights="w", dialect=Dialect(decimal=",")).weights.tolist() == [950, 1200, 14300]


def test_decimal_commas_in_other_columns_make_a_point_doubtful(tmp_path):
    path = saved(tmp_path, "x\trate\ty\n950\t3,5\t5\n1.200\t0,25\t2\n14.300\t1,5\t7\n")
    with pytest.raises(InputError, match="decimals or of thousands"):
        read_data(path, "y", ["x"])
    with pytest.raises(InputError, match="decimals or of thousands"):
        read_points(path, [Column("x")], [True])
    path = saved(tmp_path, "x\tanswers\ty\n0.950\t3,5\t5\n1.200\t1,2\t2\n14.300\t1,5\t7\n")
    assert read_data(path, "y", ["x"]).points[:, 0].tolist() == [0.95, 1.2, 14.3]


@pytest.mark.parametrize("has_category", [False, True])
def test_pandas_numbers_columns_from_zero(tmp_path, has_category):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 1, (60, 3)))
    table[2] = 5 * table[0] + table[1]
    if has_category:
        table[3] = ["u", "v"] * 30
    path = saved(tmp_path, table.to_csv(header=False, index=False))
    net = numerics.fit(path, "3", lambda_=1e-4)
    expected = pytest.approx(table[2].to_numpy(), abs=0.02)
    assert numerics.predict(net, table) == expected
    assert numerics.predict(net, saved(tmp_path, table.to_csv(index=False)), header=True) == expected
    assert net(table) == expected
    with pytest.raises(InputError, match="from 0"):
        numerics.predict(net, table[[2, 1, 0]])


def test_a_fit_to_columns_from_zero_refuses_a_file_numbered_from_one(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 1, (60, 3)))
    table[0] = 5 * table[1] + table[2]
    net = numerics.fit(table, 0, lambda_=1e-4)
    with pytest.raises(InputError, match="from 0"):
        numerics.predict(net, saved(tmp_path, table.to_csv(header=False, index=False)), header=False)


REGIONS = ["A,120,31.5,0.42", "B,340,44.1,0.31", "C,95,38.2,0.55", "D,410,29.9,0.47", "E,230,51.3,0.28", "F,77,40,0.6"]


@pytest.mark.parametrize("weights", [None, "n"])
@pytest.mark.parametrize("place", [0, 6])
def test_a_total_beside_overall_rates_is_no_sample(tmp_path, weights, place):
    def read(row):
        rows = ["region,n,age,rate", *REGIONS[:place], row, *REGIONS[place:]]
        return read_data(saved(tmp_path, "\n".join(rows)), "rate", weights=weights)

    assert read("Total,1272,38.9,0.40").responses.tolist() == [0.42, 0.31, 0.55, 0.47, 0.28, 0.6]
    assert read("Total,1100,38.9,0.40").rows_left_out == 0


def test_genotypes_of_two_genes_are_not_one_level():
    genotypes = ["AABB", "AaBb", "AABb", "aabb"]
    table = pd.DataFrame(
        {"genotype": genotypes * 3, "phone": ["iPhone", "iphone", "Other"] * 4, "y": np.sqrt(range(12))}
    )
    data = read_data(table, "y")
    assert [column.levels for column in data.columns] == [tuple(sorted(genotypes)), ("iPhone", "Other")]
    assert data.points[:4, :4].argmax(axis=1).tolist() == [0, 2, 1, 3]
    with pytest.raises(InputError, match="has not seen"):
        read_points(pd.DataFrame({"genotype": ["aaBB"]}), data.columns[:1], [True])


def test_a_full_stop_or_wide_letters_make_no_new_level():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "north")
    regions = ["north", "south", "north", "north.", "south", wide] * 2
    data = read_data(pd.DataFrame({"region": regions, "y": np.sqrt(range(12))}), "y")
    assert data.columns[0].levels == ("north", "south")
    assert data.points[:6, 0].tolist() == [1, 0, 1, 1, 0, 1]
    assert any("north. as north" in note for note in data.notes)


def test_a_weekday_does_not_turn_days_into_months():
    table = pd.DataFrame({"day": ["Thursday, 01/02/2024", "Tuesday, 13/02/2024", "Mon, 04/03/2024"], "y": [4, 1, 9]})
    assert read_data(table, "y", ["day"]).points[:, 0].tolist() == [19754, 19766, 19786]


def test_a_dict_is_read_by_name():
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 1, (60, 2)), columns=["a", "b"])
    table["group"] = ["u", "v"] * 30
    net = numerics.fit(table.assign(y=5 * table.a + table.b + (table.group == "v")), "y", lambda_=1e-4)
    assert net({"group": "v", "B": 0.25, "a": 0.5, "other": [1, 2, 3]}) == pytest.approx(3.75, abs=0.02)
    assert net({"group": "u", "b": 0.25, "a": [0.2, 0.5]}) == pytest.approx([1.25, 2.75], abs=0.02)
    with pytest.raises(InputError, match="'b'"):
        net({"a": 1})
    with pytest.raises(InputError, match="length"):
        net({"group": "u", "b": [1, 2, 3], "a": [0.2, 0.5]})
    with pytest.raises(InputError, match="not numbers"):
        net([{"a": 1}])


def test_a_version_2_fit_reads_a_table_as_its_release_did():
    """Release 88c3118 made the file and these predictions."""
    net = numerics.load_network(SAMPLES / "network-v2-named.json")
    table = pd.DataFrame(
        {
            "treated": [True, False, True, False],
            "label": list("pqrs"),
            "body_weight": np.float32([60.1, 85.3, 200, 70]),
            "dose": [0.2, 0.9, -3, np.nan],
            "Dose": [1, 7, 30, 5],
        }
    )
    before = [11.613057519507631, 14.13209398675301, 39.58864472272066, np.nan]
    expected = pytest.approx(before, rel=1e-12, nan_ok=True)
    assert net(table) == expected
    assert net(table[net.variables].set_axis(list("abcd"), axis=1)) == expected
    # predict reads a float32 as the decimal that its CSV file holds.
    assert numerics.predict(net, table[:3]) == pytest.approx(before[:3], rel=1e-7)


def test_a_dict_for_one_input():
    net = numerics.network("|x|")
    assert net({"x": -0.5}) == pytest.approx(0.5)
    assert np.shape(net({"x": -0.5})) == ()
    assert net({"x": [-0.5, 0.25]}).tolist() == pytest.approx([0.5, 0.25])


def test_new_rows_with_points_between_thousands(tmp_path):
    table = pd.DataFrame({"price": np.random.default_rng(0).uniform(500, 5000, 40)})
    net = numerics.fit(table.assign(y=table.price / 100), "y", lambda_=1e-4)
    path = saved(tmp_path, "price\n1.200\n950\n")
    with pytest.raises(InputError, match="decimals or of thousands"):
        numerics.predict(net, path)
    assert numerics.predict(net, path, decimal=",") == pytest.approx([12, 9.5], abs=0.01)
    assert numerics.predict(net, saved(tmp_path, "price\n1.200\n950.5\n"))[1] == pytest.approx(9.505, abs=0.01)
