"""Weights with decimal commas, totals beside rates, and levels whose letter case has a meaning."""

import numpy as np
import pandas as pd
import pytest
from helpers.data_files import saved

from derive.errors import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data
from numerics.data.sources import Dialect
from numerics.data.variables import Column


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
