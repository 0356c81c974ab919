"""Cells that hold another separator, and levels that only look alike."""

import numpy as np
import pandas as pd
import pytest

from derive import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data

EFFECTS = [36.49, 31.91, 40.25, 28.5, 33.75, 45.5, 30.25, 38.5]


def saved(tmp_path, lines):
    path = tmp_path / "data.txt"
    path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("separator", ["\t", ";", "|", ","])
def test_spaces_in_a_name_and_in_a_level_move_no_column(tmp_path, separator):
    rows = [(f"Group {place % 2}", str(effect), str(60 + place**2)) for place, effect in enumerate(EFFECTS)]
    path = saved(tmp_path, map(separator.join, [("group", "effect", "body mass"), *rows]))
    data = read_data(path, "effect")
    assert [column.name for column in data.columns] == ["group", "body mass"]
    assert data.responses.tolist() == EFFECTS


def test_new_rows_between_tabs_keep_their_columns(tmp_path):
    columns = read_data(pd.DataFrame({"age": [31, 58, 44, 20, 67, 52], "y": np.sqrt(range(6))}), "y").columns
    path = saved(tmp_path, ["group\tage\tbody mass", "Group 1\t30\t70", "Group 2\t50\t80"])
    assert read_points(path, columns, [True]).points.ravel().tolist() == [30, 50]


@pytest.mark.parametrize(
    ("row", "response"),
    [
        ("Week {level}\t{point}", "2"),
        ("{comma};farbe{level};ja{level}", "1"),
        ("farbe{level};ja{level};{comma}", "3"),
        ("farbe{level},{point},Store {level}", "2"),
        ("{level}.5 {point}\t{level}.25", "2"),
        ("{level},5 {comma}", "2"),
        ("{level}.5,\t{point},\t{level}.25", "2"),
        ("{point} {level}.5 a{level},b", "1"),
        ("{point},10{level},{level};2", "1"),
    ],
)
def test_a_file_with_no_header_is_divided_where_it_was_meant_to_be(tmp_path, row, response):
    lines = [
        row.format(level=place % 2, point=effect, comma=str(effect).replace(".", ","))
        for place, effect in enumerate(EFFECTS)
    ]
    assert read_data(saved(tmp_path, lines), response).responses.tolist() == EFFECTS


@pytest.mark.parametrize("row", ["{},\t{},\t{}", "{},{},\t{}", "{};\t{};\t{}"])
def test_a_tab_after_a_separator_is_only_spacing(tmp_path, row):
    rows = [("a", "c", "y")] + [(place**2 / 4, place % 3 + 0.5, effect) for place, effect in enumerate(EFFECTS)]
    data = read_data(saved(tmp_path, [row.format(*cells) for cells in rows]), "y")
    assert [column.name for column in data.columns] == ["a", "c"]
    assert data.points.tolist() == [list(cells[:2]) for cells in rows[1:]]


def test_commas_that_may_be_decimal_marks_between_spaces_need_a_header(tmp_path):
    lines = [f"{place},5 red {effect}".replace(".", ",") for place, effect in enumerate(EFFECTS)]
    with pytest.raises(InputError, match="by spaces or by"):
        read_data(saved(tmp_path, lines), "3")
    assert read_data(saved(tmp_path, ["a colour y", *lines]), "y").responses.tolist() == EFFECTS


@pytest.mark.parametrize("level", ["a;b", "a|b", "a,b"])
def test_a_separator_that_leaves_no_number_needs_a_header(tmp_path, level):
    with pytest.raises(InputError, match="by spaces or by"):
        read_data(saved(tmp_path, [f"{effect} red {level}" for effect in EFFECTS]), "1")


@pytest.mark.parametrize(
    ("header", "label"),
    [("model\tx\ty\tengine size\tfuel use", "Mazda 3 2.0\t{}\t{}\t21\t29"), ("week\tx\ty\tnotes", "Week 0\t{}\t{}")],
)
def test_tabs_outrank_spaces_that_happen_to_fit_the_header(tmp_path, header, label):
    lines = [label.format(place**2, effect) for place, effect in enumerate(EFFECTS)]
    data = read_data(saved(tmp_path, [header, *lines]), "y", ["x"])
    assert data.responses.tolist() == EFFECTS
    assert data.points[:, 0].tolist() == [place**2 for place in range(8)]


def test_a_timestamp_between_spaces_moves_no_column(tmp_path):
    lines = [f"2024-01-01 1{place}:00:00 {place**2} {effect} 21" for place, effect in enumerate(EFFECTS)]
    with pytest.raises(InputError, match="dates from their times"):
        read_data(saved(tmp_path, ["time x y wind speed", *lines]), "y")
    assert read_data(saved(tmp_path, ["date time x y wind", *lines]), "y", ["x"]).responses.tolist() == EFFECTS


def test_a_comma_before_a_range_is_not_taken_for_a_decimal_mark(tmp_path):
    with pytest.raises(InputError, match="by spaces or by"):
        read_data(saved(tmp_path, [f"{140 + place**2},{18 + place % 2} - 24" for place in range(8)]), "1")


@pytest.mark.parametrize("levels", [("A/A", "A/a", "a/a"), ("AA BB", "Aa Bb", "aa bb"), ("1", "10", "1.000")])
def test_levels_that_look_alike_stay_apart(levels):
    data = read_data(pd.DataFrame({"kind": levels * 4, "y": np.sqrt(range(12))}), "y", categories=["kind"])
    assert sorted(data.columns[0].levels) == sorted(levels)


def test_half_of_a_name_does_not_choose_the_comma(tmp_path):
    rows = [f"{effect};{place**2}.5".replace(".", ",") for place, effect in enumerate(EFFECTS)]
    path = saved(tmp_path, ["weight, kg;height, cm", *rows])
    assert read_data(path, "weight, kg").responses.tolist() == EFFECTS
    with pytest.raises(InputError, match="weight, kg"):
        read_data(path, "weight")
