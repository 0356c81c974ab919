"""A fitted network finds its inputs in new rows: by number, by name, in a dict, and with either decimal mark."""

import numpy as np
import pandas as pd
import pytest
from helpers.data_files import saved
from helpers.paths import DATA

import numerics
from derive.errors import InputError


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
    net = numerics.load_network(DATA / "network-v2-named.json")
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
