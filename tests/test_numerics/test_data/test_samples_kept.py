"""Samples that resemble summaries or remarks, and short files whose letters are not Western."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from derive import InputError
from numerics.data.new_rows import read_points
from numerics.data.reading import read_data


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "data.csv"
    path.write_text(text, encoding=encoding)
    return path


def test_minutes_are_no_minimum(tmp_path):
    responses = [12, 23, 35, 44, 52, 59, 64, 68, 71, 73, 74, 75]
    rows = "".join(f"{10 * place} min,{y}\n" for place, y in enumerate(responses, start=1))
    data = read_data(saved(tmp_path, "time,y\n" + rows), "y")
    assert data.points[:, 0].tolist() == list(range(10, 130, 10))


@pytest.mark.parametrize("name", ["Total protein", "Total protein {}", "{} min walk"])
def test_a_word_that_every_row_has_is_no_label(name):
    times = list(range(10, 130, 10))
    table = pd.DataFrame({"assay": [name.format(time) for time in times], "time": times, "y": times})
    assert read_data(table, "y", ["time"]).points[:, 0].tolist() == times


@pytest.mark.parametrize("sexes", [["Total"] * 40, ["Men"] * 4 + ["Total"] * 36])
def test_a_level_named_total_loses_no_rows(sexes):
    for seed in range(60, 90):
        generator = np.random.default_rng(seed)
        people = generator.lognormal(8, 1.5, 40).round()
        cases = (people * generator.lognormal(-3, 0.3, 40)).round(1)
        table = pd.DataFrame({"sex": sexes, "people": people, "y": cases})
        assert len(read_data(table, "y", ["people"]).points) == 40


@pytest.mark.parametrize("name", ["Δt", "ΔG", "✓", "Température"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_file_keeps_its_names(tmp_path, name, encoding):
    path = saved(tmp_path, f"{name},y\n1.5,0.0\n2.5,1.7\n3.1,3.9\n4.7,5.1\n5.2,7.7\n6.9,8.1\n", encoding)
    assert [column.name for column in read_data(path, "y").columns] == [name]


@pytest.mark.parametrize("text", ["<5", "n.d.", "> 100"])
def test_a_first_sample_beyond_the_range_of_detection_is_no_line_of_units(tmp_path, text):
    columns = read_data(pd.DataFrame({"time": [3, 8, 4, 20, 7, 11], "y": np.sqrt(range(6))}), "y").columns
    with pytest.raises(InputError, match="row 2"):
        read_points(saved(tmp_path, f"id,time\nS1,{text}\nS2,20\nS3,33\n"), columns, [True])


def test_fractions_are_numbers():
    thirds = [Fraction(top, 3) for top in (29, 4, 17, 8, 1, 22)]
    data = read_data(pd.DataFrame({"x": thirds, "y": np.sqrt(range(6))}), "y")
    assert data.points[:, 0].tolist() == list(map(float, thirds))
