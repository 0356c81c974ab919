"""The reader of tables."""

import datetime
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import numerics
from derive import InputError
from numerics.data.reading import read_data
from numerics.data.sources import Dialect

TABLES = Path(__file__).parents[2] / "data" / "tables"
ROWS = [[1.5, 1200.0, -3.25], [2.0, 40.0, 0.5], [0.25, 7.0, 11.0]]
DOSES = [0, 10, 20, 30, 40, 50, 60, 70]
EFFECTS = [0.1, 0, 0.2, 1.1, 1.9, 3.1, 4, 4.9]


pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def read(text, response="y", encoding="utf-8", **options):
    Path("data.csv").write_bytes(text.encode(encoding))
    return read_data("data.csv", response, **options)


def numbers(data):
    return np.column_stack([data.points, data.responses]).tolist()


def trial(*more, extra=None):
    """Eight rows, perhaps with a third column, and any further lines."""
    table = pd.DataFrame({**({} if extra is None else {"extra": extra}), "dose": DOSES, "y": EFFECTS})
    return table.to_csv(index=False) + "".join(line + "\n" for line in more)


@pytest.mark.parametrize(
    ("name", "response", "equal", "below", "note"),
    [
        ("far-value", "y", {}, {"held_out_error": 0.06}, "age (1)"),
        ("skewed", "y", {}, {"held_out_error": 0.17}, "population"),
        ("no-header", "3", {"rows": 61}, {"variance": 1.2}, "no header"),
        ("category", "spend", {"inputs_used": ["member", "hours"]}, {"held_out_error": 1}, "member (2 levels)"),
        ("missing", "y", {"rows": 98, "rows_left_out": 2}, {}, "missing values"),
        ("row-names", "y", {"variables": ["a", "b"], "columns_left_out": ["column 1"]}, {}, "saved index"),
        ("average", "effect", {"rows": 8, "rows_left_out": 0}, {}, "quality"),
        ("sum-row", "effect", {"rows": 8, "rows_left_out": 1}, {}, "row 10"),
        ("two-line-header", "effect", {"variables": ["dose (mg)", "weight"]}, {}, ""),
        ("excel-western", "effect", {"variables": ["dose µg"]}, {}, ""),
    ],
)
def test_files_as_they_come(run, name, response, equal, below, note):
    shutil.copy(TABLES / f"{name}.csv", "data.csv")
    fitted = run(f"fit data.csv --response {response} --json").json()
    assert {key: fitted[key] for key in equal} == equal
    assert all(float(fitted[key]) < most for key, most in below.items())
    assert note in fitted["message"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("a,b_c,y\n1.5,1200,-3.25\n2,40,.5\n0.25,7,1.1e1", "utf-8"),
        ("Trial 3\r\n\r\nA;B c;Y\r\n1,5;1.200;-3,25\r\n;;\r\n2;40;0,5\r\n0,25;7;11\r\n", "utf-8-sig"),
        ("y\ta\tb_c\n−3.25\t1.5\t1,200\n0.5\t2\t40\n11\t0.25\t7\n", "utf-16"),
        ("  a   b_c  y\n1.5  1200  -3.25\n2  40   0.5\n0.25  7  11\n", "utf-8"),
        ("# a b_c y\n1.5 1200 -3.25\n2 40 0.5\n0.25 7 11\n", "utf-8"),
        ('"a" "b_c" "y"\n"1" 1.5 1200 -3.25\n"2" 2 40 0.5\n"3" 0.25 7 11\n', "utf-8"),
        ("a;b_c;y\n1.5;1200;-3.25\n2;40;0.5\n0.25;7;11\n", "utf-8"),
        (',"a","b_c","y",\n0,1.5,"1,200",-3.25,\n1,2,40,0.5,\n2,0.25,7,11,\n', "utf-8"),
        ("a,b_c,y\n€1.5,$1200,(3.25)\n€2,$40,0.5\n€0.25,$7,11\n", "cp1252"),
        ("a,b_c,y\n150%,1200 kg,3.25-\n200%,40 kg,0.5\n25%,7 kg,11\n", "utf-8"),
        (
            "Response,y\nYear,2024\n\na,b_c,y\n(m),(s),(kg)\n1.5,1200,-3.25\n2,40,.5\na,b_c,y\n0.25,7,11\nSource: us\n",
            "utf-8",
        ),
        ("| a | b_c | y |\n|---|---|---|\n| 1.5 | 1200 | -3.25 |\n| 2 | 40 | 0.5 |\n| 0.25 | 7 | 11 |\n", "utf-8"),
        ('a,b_c,y\n"Mazda",1.5,1200,-3.25\n"Fiat",2,40,0.5\n"Volvo",0.25,7,11\n', "utf-8"),
        ('ID,a,b_c,y,Notes\n7,1.5,1200,-3.25,"two\nlines"\n9,2,40,0.5,\n8,0.25,7,11,\n', "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_numbers(text, encoding):
    data = read(text, encoding=encoding)
    by_name = dict(zip((column.name.lower()[0] for column in data.columns), data.points.T, strict=True))
    assert np.column_stack([by_name.pop("a"), by_name.pop("b"), data.responses]).tolist() == ROWS
    assert not by_name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\na,b_c,y\n1,2,3\n\n4,,6\n", r"over a fifth: they are in 'b_c' \(1\), first in row 5"),
        ("a,b_c,y\n1,2,3\n4,5,about 6\n", "row 3, column 'y' has 'about 6'"),
        (trial("80,inf"), "row 10, column 'y' has 'inf'"),
        (trial(extra=[1, 2, 3, "<4", 5, 6, 7, 8]), "row 5, column 'extra' has '<4'"),
        (trial(extra=["1 kg", "2 kg", "300 g", *["4 kg"] * 5]), "one unit"),
        (trial(extra=["1%", 2, 3, 4, 5, 6, 7, 9]), "one unit"),
        ("a;b_c;y\n1,234;2;3\n", "--decimal"),
        ("a;b_c;y\n1;4.200;3\n2;900;4\n", "--decimal"),
        ("a;b_c;y\n1,5;2.5;3\n", "one decimal mark"),
        ("a,b_c,y\n1,2,3\n1,2,3,4\n", "row 3 has 4 cells"),
        ("a b y\n1 2 3\n1 3\n4 5 6\n", "row 3 has 2 cells"),
        ("a,b_c,y,y\n1,2,3,4\n", "2 columns are named"),
        ("a,a,y\n1,2,3\n", "2 columns are named"),
        ("a,,y\n1,2,3\n", "column 2 has no name"),
        ('a,y,note\n1,2,"open\n3,4,\n5,6,\n', "row 2 is never closed"),
        ('a,y,note\n1,2,"\n3,4,\n5,6,"\n7,8,\n', "row 2 closes only in a later row"),
        ("1,2.5\n3,4.5\n", "no header"),
        ("a,y\n", "no rows"),
        ("", "empty"),
        ("a\0,\0y\0", "not text"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_place(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_with_no_header_a_number_means_a_position():
    data = read("2,7,1.5\n1,3,0.5\n4,9,2.5\n3,5,0.25\n", "2")
    assert data.responses.tolist() == [7, 3, 9, 5] and [column.name for column in data.columns] == ["1", "3"]
    assert read("M,2.5,7\nF,1.5,3\nM,0.5,9\nF,2,5\n", "3").responses.tolist() == [7, 3, 9, 5]


def test_with_no_header_levels_and_mixed_white_space_are_read():
    data = read("low,5more,2,no\nhigh,2,4,yes\nlow,3,2,yes\nhigh,5more,4,no\nlow,2,2,yes\nlow,3,4,no\n", "4")
    assert data.responses.tolist() == [0, 1, 1, 0, 1, 0]
    data = read('18.0   8  1\t"ford one"\n15.5   6  3\t"ford two"\n16.0   4  2\t"fiat uno"\n', "1")
    assert numbers(data) == [[8, 1, 18], [6, 3, 15.5], [4, 2, 16]]


def test_tickets_and_addresses_are_labels_though_many_look_like_numbers():
    rows = [f"{'PC ' * (k % 3 == 0)}{1000 + 7 * k},{k + 1} Street{k},{k % 7},{k * k % 11}" for k in range(40)]
    assert read("\n".join(["ticket,address,x,y", *rows])).columns_left_out == ["ticket", "address"]


@pytest.mark.parametrize("names", [[0, 1, 2], [2019, 2020, 2021]])
def test_numbers_can_be_names(names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)), columns=names)
    for index in (True, False):
        assert read(table.to_csv(index=index), str(names[1])).responses.tolist() == table[names[1]].tolist()


def test_the_user_can_say_whether_there_is_a_header():
    text = "5,7\n1,3\n4,9\n"
    assert read(text, "7", dialect=Dialect(header=True)).responses.tolist() == [3, 9]
    assert read(text, "2", dialect=Dialect(header=False)).responses.tolist() == [7, 3, 9]


@pytest.mark.parametrize(
    ("lines", "count"),
    [
        (["280,15.3"], 1),
        (["Insgesamt,15.3"], 1),
        (["35,1.91"], 1),
        (["280,15.3", "", "35,1.9125", "24.49,1.9"], 3),
        (["35,1.95"], 0),
        (["70,4.9"], 0),
    ],
)
def test_a_summary_is_told_by_its_numbers(lines, count):
    data = read(trial(*lines))
    assert data.rows_left_out == count
    assert ("summary" in " ".join(data.notes)) == bool(count)


def test_a_label_alone_shows_nothing_and_subtotals_are_found():
    assert read(trial("Total,80,6", extra=list("abababab"))).rows_left_out == 0
    lines = ["g,dose,y", "a,1,2.5", "a,2,3.5", "a,4,1", "a Total,7,7", "b,3,1.5", "b,5,2", "b,6,4", "b Total,14,7.5"]
    data = read("\n".join([*lines, "Grand Total,21,14.5"]))
    assert data.responses.tolist() == [2.5, 3.5, 1, 1.5, 2, 4] and data.columns[0].levels == ("a", "b")


def test_an_ordinary_last_row_is_hardly_ever_taken_for_a_summary():
    generator = np.random.default_rng(0)
    lost = 0
    for _ in range(300):
        shape = generator.integers(6, 40), generator.integers(2, 5)
        values = generator.normal(generator.choice([0, 3]), generator.choice([1, 5]), shape)
        lost += read_data(pd.DataFrame(values.round(generator.integers(2))), "0").rows_left_out
    assert lost <= 1


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Q1", "Q2"] * 4, ("Q1", "Q2")),
        (["TRUE", "false", "True", "FALSE"] * 2, ("false", "true")),
        (["None", "some", "-", "None"] * 2, ("-", "None", "some")),
        (["yes", "Yes ", "no", "yes"] * 2, ("no", "yes")),
        (["AA", "Aa", "aa", "Aa"] * 2, ("AA", "Aa", "aa")),
        (["1 day", "2 weeks"] * 4, ("1 day", "2 weeks")),
        (["1", "2", "3", "4+"] * 2, ("1", "2", "3", "4+")),
    ],
)
def test_a_column_of_few_levels_has_an_indicator_for_each(cells, levels):
    data = read(trial(extra=cells))
    assert data.columns[0].levels == levels
    assert (data.points[:, :-1].sum(axis=1) == 1).all() and data.points.shape == (8, len(levels) + 1)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"P{k:03}" for k in range(8)], "labels"),
        (["", "", "see log", "", "", "see log", "", "late"], "remarks"),
        (["2024-01-05", "2024-02-05"] * 4, "dates"),
        (["5 Jan 2024", "1/2/24 10:30"] * 4, "dates"),
        ([""] * 8, "empty"),
    ],
)
def test_labels_remarks_and_dates_are_no_inputs(cells, reason):
    data = read(trial(extra=cells))
    assert (data.columns_left_out, data.rows_left_out) == (["extra"], 0)
    assert reason in data.notes[0] and "extra" in data.notes[0]


@pytest.mark.parametrize(
    "dates", [["1970-01-03", "1970-02-13 12:00"], ["3/1/1970", "13/2/1970 12:00"], ["1/3/1970", "2/13/1970 12:00 PM"]]
)
def test_a_date_that_is_asked_for_counts_in_days(dates):
    assert read(trial(extra=dates * 4), inputs=["extra"]).points[:2, 0].tolist() == [2, 43.5]


def test_a_spreadsheets_serial_dates_are_left_out_or_pointed_out():
    text = trial(extra=range(45_300, 45_308))
    assert "could be a spreadsheet's dates: extra" in read(text).notes[0]
    assert read(text.replace("extra", "start_date")).columns_left_out == ["start_date"]


def test_a_date_that_can_be_read_two_ways_is_refused():
    with pytest.raises(InputError, match="the day or the month"):
        read(trial(extra=["1/2/2024", "3/4/2024"] * 4), inputs=["extra"])


def mixed_table():
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "name": [f"site {k}" for k in range(40)],
            "day": [datetime.datetime(2024, 1, 1) + datetime.timedelta(days=k) for k in range(40)],
            "x": generator.normal(size=40).round(6),
            "narrow": generator.normal(size=40).astype(np.float32),
            "count": pd.array([None, *generator.integers(0, 9, 39)], dtype="Int64"),
            "group": pd.Categorical([*generator.choice(["a", "b", "c"], 39), None]),
            "flag": generator.random(40) < 0.5,
        },
        index=generator.permutation(40),
    )
    return table.assign(y=(table["x"] + 3 * (table["group"] == "b") + table["flag"]).round(6))


def test_a_pandas_table_its_csv_and_its_workbook_give_the_same_fit():
    table = mixed_table()
    table.to_csv("data.csv")
    own, saved = numerics.fit(table, "y"), numerics.fit("data.csv", "y")
    assert (own.rows, own.rows_left_out, own.columns_left_out) == (38, 2, ["name", "day"])
    assert own._coefficients.to_dict() == saved._coefficients.to_dict()
    table = table.drop(columns="narrow")
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame({"About": ["y", "is the yield"]}).to_excel(book, sheet_name="Cover", index=False)
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    inputs = ["day", "x", "count", "group", "flag"]
    assert numbers(read_data("data.xlsx", "y", inputs)) == numbers(read_data(table, "y", inputs))
    assert read_data("data.xlsx", "y").columns == read_data(table, "y").columns
    with pytest.raises(InputError, match="did you mean 'Data'"):
        read_data("data.xlsx", "y", dialect=Dialect(sheet="Date"))
    Path("text.xlsx").write_text("a,y\n1,2\n")
    with pytest.raises(InputError, match="not a workbook"):
        read_data("text.xlsx", "y")


def test_predictions_keep_their_rows_and_a_new_level_is_named(run):
    table = mixed_table()
    numerics.fit(table, "y", inputs=["x", "group", "flag"]).save("net.json")
    table.to_csv("new.csv")
    result = run("predict net.json new.csv --json")
    assert result.json()["predictions"][:-1] == pytest.approx(table["y"][:-1].tolist(), abs=0.05)
    assert result.json()["predictions"][-1] is None and "row 41" in result.err
    assert numerics.load_network("net.json")(table)[:-1] == pytest.approx(result.json()["predictions"][:-1])
    Path("new.csv").write_text("flag,x,group\nTRUE,0,a\nFALSE,0,d\n")
    refused = run("predict net.json new.csv")
    assert refused.status == 2 and "row 3, column 'group' has 'd'" in refused.err


def test_a_row_of_means_is_predicted_and_a_row_of_sums_is_not():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (20, 2)), columns=["x1", "x2"])
    net = numerics.network("|x1 - x2|")
    table.loc[20] = table.mean()
    assert len(numerics.predict(net, table)) == 21
    table.loc[20] = table[:20].sum()
    with pytest.warns(UserWarning, match="summary of other rows: row 20"):
        assert len(numerics.predict(net, table)) == 20


def test_a_file_with_no_header_must_have_the_columns_of_the_fit():
    values = np.random.default_rng(0).normal(size=(30, 3))
    np.savetxt("data.csv", np.column_stack([values[:, 0], values]), delimiter=",")
    net = numerics.fit("data.csv", "1")
    assert net.inputs_used[0] == "2"
    np.savetxt("new.csv", values, delimiter=",")
    with pytest.raises(InputError, match="the file of the fit had 4"):
        numerics.predict(net, "new.csv")


def test_numbers_can_be_declared_levels(run):
    Path("data.csv").write_text(trial(extra=[4, 6.0] * 4))
    fitted = run("fit data.csv --response y --categories extra --json").json()
    assert fitted["variables"] == ["extra=4", "extra=6", "dose"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (trial("1," + "7" * 150_000), "row 10 has a cell of over"),
        ("y" + "".join(f",x{k}" for k in range(10_001)) + ("\n1" + ",0.5" * 10_001) * 9, "10,001 inputs are too many"),
    ],
    ids=["long cell", "many inputs"],
)
def test_a_file_past_a_limit_is_refused_before_anything_heavy_is_imported(text, message):
    Path("data.csv").write_text(text)
    code = "import sys, numerics.cli.main as m; print(m.main('fit data.csv --response y'.split()), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("2 ") and message in done.stderr
    assert not {"sympy", "scipy", "pandas", "sklearn"} & set(done.stdout.split())
