"""Times, workbooks and ambiguous tables, through the command: what reaches the fit, and that the advice works."""

import json
import re
import shlex
import zipfile
from datetime import date, datetime, time, timedelta
from unittest import mock

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from typer.testing import CliRunner

from gradswarm.cli import app
from gradswarm.cli.tables import files


def run(content, line="a*x"):
    """The command's result, and the x and y that it asked to have fitted."""
    with mock.patch("gradswarm.fit") as fit:
        fit.return_value.to_dict.return_value = {}
        result = CliRunner().invoke(app, ["fit", "-", *shlex.split(line)], input=content, catch_exceptions=False)
    return result, fit.called and [values.tolist() for values in fit.call_args.args[1:3]]


def points(content, line="a*x"):
    result, fitted = run(content, line)
    assert result.exit_code == 0, result.output
    return fitted


def refusal(content, line="a*x"):
    result, fitted = run(content, line)
    assert (result.exit_code, fitted) == (2, False), result.output
    return result.stderr


def against(*cells):
    return "x\ty\n" + "".join(f"{cell}\t{index}\n" for index, cell in enumerate(cells))


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return (tmp_path / "book.xlsx").read_bytes()


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["2024-02-28", "2024-03-01"], [0, 2], "days since 2024-02-28"),
        (["2024-03-01 00:00:00", "2023-03-01 00:00:00"], [366, 0], "days since 2023-03-01"),
        (["12/03/2024", "13/03/2024"], [0, 1], "days since 2024-03-12"),
        (["3/12/2024", "3/13/2024"], [0, 1], "days since 2024-03-12"),
        (["01.02.2024", "01.03.2024"], [0, 29], "days since 2024-02-01"),
        (["2024-01", "2024-03"], [0, 60], "days since 2024-01-01"),
        (["Jan 2024", "March 2024"], [0, 60], "days since 2024-01-01"),
        (["1/2024", "03/2024"], [0, 60], "days since 2024-01-01"),
        (["8-Mar-24", "1-Apr-24"], [0, 24], "days since 2024-03-08"),
        (["March 8, 2024", "April 1, 2024"], [0, 24], "days since 2024-03-08"),
        (["2024-03-08T23:59:59.25", "2024-03-09T00:00:01"], [0, 1.75], "seconds since 2024-03-08 23:59:59.250000"),
        (["2024-03-31T01:30+01:00", "2024-03-31T03:30+02:00"], [0, 3600], "seconds since 2024-03-31 00:30:00"),
        (["2024-03-08 12:00Z", "2024-03-08 09:00-03:30"], [0, 1800], "seconds since 2024-03-08 12:00:00"),
        (["3/14/2024 12:30 AM", "3/14/2024 12:30 PM"], [0, 43200], "seconds since 2024-03-14 00:30:00"),
        (["14:30:00", "14:31:10,5"], [0, 70.5], "seconds since 14:30:00"),
        (["23:59:00", "00:01:00", "13:00:00"], [0, 120, 46860], "seconds since 23:59:00"),
        (["11:30 am", "1:00 pm"], [0, 5400], "seconds since 11:30:00"),
        (["0:00:30", "36:00:00", "0:01:00"], [30, 129600, 60], "seconds"),
        (["0 days 00:00:30", "1 days 00:00:00"], [30, 86400], "seconds"),
        (["00:30.5", "01:00.0"], [30.5, 60], "seconds"),
        (["12.5%", "0", "-3 %"], [0.125, 0, -0.03], "fractions, so 50% is 0.5"),
    ],
)
def test_times_and_percentages_are_fitted_in_the_unit_that_is_reported(cells, values, unit):
    result, fitted = run(against(*cells))
    assert fitted[0] == values
    assert f"'x' is in {unit}\n" in result.stdout
    assert json.loads(run(against(*cells), "a*x --json")[0].stdout)["data"]["units"] == {"x": unit}


def test_a_fitted_duration_keeps_its_zero():
    assert points("x,y\n21,1:05:00\n42,2:10:00\n") == [[21, 42], [3900, 7800]]


@pytest.mark.parametrize("text", ["day,x,y\n{},{},1\n{},{},2\n", "x y\n{} {} 1\n{} {} 2\n"])
def test_a_clock_time_takes_its_day_from_the_column_before(text):
    assert points(text.format("2024-03-08", "09:00:00", "2024-03-10", "09:00:05"))[0] == [0, 172805]


def test_without_headings_x_and_y_are_numbers_rather_than_times():
    assert points("2024-03-08,1,5\n2024-03-09,2,7\n") == [[1, 2], [5, 7]]
    assert points("2024-03-08 10:00:00,5\n2024-03-08 10:00:09,7\n") == [[0, 9], [5, 7]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), min_size=2, max_size=3),
    st.sampled_from([("%Y-%m-%d", "ymd"), ("%d/%m/%Y", "dmy"), ("%m/%d/%y", "mdy"), ("%y/%m/%d", "ymd")]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S.%f %p"]),
)
def test_dates_are_read_rightly_or_ask_for_their_order(moments, day, clock):
    text = against(*(moment.strftime(day[0] + clock) for moment in moments))
    result, fitted = run(text)
    if not fitted:
        assert f"--times {day[1]}" in result.stderr
        result, fitted = run(text, f"a*x --times {day[1]}")
    unit = timedelta(days=1) if "in days" in result.stdout else timedelta(seconds=1)
    assert fitted[0] == approx([(moment - min(moments)) / unit for moment in moments], abs=1e-5)


FIRST = [[1, 2, 3], [3, 5, 7]]
BOTH = [[1, 2, 3, 1, 2], [3, 5, 7, 9, 8]]


@pytest.mark.parametrize(
    ("text", "cause", "outcomes"),
    [
        ("x,y\n1,3\n2,5\n3,7\nx,y\n1,9\n2,8\n", "line 5.*another table", [FIRST]),
        ("Run 1\nx y\n1 3\n2 5\n3 7\n\nSecond run of the day\nx y\n1 9\n2 8\n", "line 7.*another table", [FIRST]),
        ("x y\n1 3\n2 5\n3 7\n\nx y z\n" + "1 2 3\n" * 4, "line 6 may start another table", [FIRST]),
        ("x,y,z\n1,3,0\n2,5,0\n3,7,0\n\nx,y\n1,9\n2,8\n", "line 6 may start another table", [FIRST]),
        ("# x y\n1 3\n2 5\n3 7\n\n# x y\n1 9\n2 8\n", "line 6 may start another table", [FIRST, BOTH]),
        ("# run 1\n1 3\n2 5\n3 7\n# the next run\n1 9\n2 8\n", "line 5 may start another table", [FIRST, BOTH]),
        ("x,y\n1,3\n2,5\n3,7\n6,15\n", "line 5 looks like a total", [FIRST, [[1, 2, 3, 6], [3, 5, 7, 15]]]),
        ("x,y\n1,3\n2,5\n3,7\n2,5\n", "line 5 looks like a total", [FIRST, [[1, 2, 3, 2], [3, 5, 7, 5]]]),
        (
            "g,x,y\nA,1,3\nA,2,5\nA,3,7\nTotal,6,15\nB,1,9\nTotal,1,9\n",
            "line 5 looks like a total",
            [FIRST, [[1, 2, 3, 6, 1, 1], [3, 5, 7, 15, 9, 9]]],
        ),
        (against("01/02/2024", "01/03/2024"), "more than one date", [[[0, 29], [0, 1]], [[0, 1], [0, 1]]]),
        (against("0:30", "1:00"), "hours:minutes or", [[[1800, 3600], [0, 1]], [[30, 60], [0, 1]]]),
        (against("1,234", "2,500"), "decimals or thousands", [[[1.234, 2.5], [0, 1]], [[1234, 2500], [0, 1]]]),
        ("x,y\n1,3\n2,5\n2.5,oops\n3,7\n", "line 4.*'oops'", [FIRST]),
        ("Points,3\n1,3\n2,5\n3,7\n", "line 1.*'Points'", [FIRST]),
        ("1 3\n2 5\n3 7\n\n\n1 9\n2 8\n", "line 4 may start another table", [FIRST, BOTH]),
    ],
    ids=lambda item: str(item)[:30],
)
def test_each_piece_of_advice_works(text, cause, outcomes):
    message = refusal(text)
    assert re.search(cause, message)
    advice = re.findall(r"--(?:lines [\d,-]*[\d-]|times \w+|decimal [,.])", message)
    assert [points(text, f"a*x {option}") for option in advice] == outcomes


@pytest.mark.parametrize("gap", ["", "NaN", "n/a", "n.d.", "<NA>", ".", "#DIV/0!"])
def test_rows_with_a_gap_are_named_and_can_be_left_out(gap):
    text = f"x,y\n{gap},6\n1,3\n2,5\n2.5,{gap}\n3,7\n"
    assert "lines 2, 5: a value is missing in 'x' or 'y'. --skip-missing" in refusal(text)
    assert points(text, "a*x --skip-missing") == FIRST
    assert "Left out for missing values: lines 2, 5" in run(text, "a*x --skip-missing")[0].stdout


def test_labelled_blocks_are_one_table():
    assert points("run,x,y\nA,1,3\nA,2,5\nA,3,7\n\nB,1,9\nB,2,8\n") == BOTH


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        (202312, 202401, 31),
        (20240131, 20240201, 1),
        (2024013123, 2024020100, 3600),
        (20240131235959, 20240201000001, 2),
    ],
)
def test_packed_digits_are_a_date_only_under_such_a_heading(first, second, apart):
    rows = f",0\n{first},1\nNA,5\n{second},2\n"
    assert points("date,y\n" + rows, "a*date --skip-missing")[0] == [0, apart]
    assert points("x,y\n" + rows, "a*x --skip-missing")[0] == [first, second]


def test_numbered_columns_are_not_taken_for_a_row():
    text = ",0,1\n0,1,3\n1,2,5\n2,3,7\n"
    assert "--header 1" in refusal(text, "a*col2 --y col3")
    assert points(text, "a*col2 --y col3 --header 1") == FIRST
    assert points("x,y,z\n0,1,2\n1,3,2\n") == [[0, 1], [1, 3]]


def test_any_block_or_several_can_be_chosen():
    text = "x,y\n1,3\n2,5\n3,7\n\ny,x\n9,1\n8,2\n\nx,y\n1,9\n2,8\n"
    assert points(text, "a*x --lines 6-8") == [[1, 2], [9, 8]]
    assert points(text, "a*x --lines 1-4,11-") == BOTH


def test_leaving_a_line_out_does_not_let_a_total_in():
    assert "line 6 looks like a total" in refusal("x,y\n0,oops\n1,3\n2,5\n3,7\n6,15\n", "a*x --lines 1-1,3-")


def test_unheaded_row_numbers_can_be_read_by_position():
    text = "x\ty\tnote\n1\t10\t21\ta\n2\t20\t41\tb\n"
    assert "--header 0" in refusal(text)
    assert points(text, "a*col2 --y col3 --header 0") == points("n\t" + text) == [[10, 20], [21, 41]]


def test_a_doubling_series_is_not_a_total():
    assert len(points("x,y\n" + "".join(f"{2**k},{3 * 2**k}\n" for k in range(14)))[0]) == 14


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("x,u,v\n1,2,3\n2,3,4\n", "a*x --y u --y=v", "--y is given twice"),
        ("x,y,z\n1,3,1\n2,5,1\n", "a*x --sigma 2", "is the column to fit"),
        ("x,y,z\n1,3,1\n2,5,1\n", "a*x --y z --sigma z", "is the column to fit"),
        ("x,y,z\n1,3,5%\n2,5,5%\n", "a*x --sigma z", "in the unit of the fitted column"),
        ("x,y,z\n1,3\n2,5\n", "a*x --y z", "every row lacks a value in 'z'"),
        ("#,time,signal\n1,10,21\n2,20,41\n", "a*x", "The columns are 'col1', 'time', 'signal'"),
        ("u,v,y\n2024-01-01,2024-01-05,1\n2024-01-02,2024-01-09,2\n", "a*(v-u)", "different origins"),
        (against("2024-02-28", "2024-02-30"), "a*x", "line 3, column 'x': '2024-02-30' is not a date"),
        (against("13/01/2024", "01/14/2024"), "a*x", "line 3, column 'x'"),
        (against("10:00:00", "10:00:01", "noon"), "a*x", "line 4, column 'x': 'noon'"),
        (against(1, "a" * 200_000, 2), "a*x", "field larger than"),
        (against(1, 2), "a*x --lines 2:3", "ranges"),
        (against(1, 2), "a*x --decimal ;", "--decimal"),
    ],
    ids=lambda item: item[:30],
)
def test_what_cannot_be_settled_is_refused(text, line, message):
    assert message in refusal(text, line)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([0.1 + 0.2, 1.234, -1e-300], [0.3, 1.234, -1e-300]),
        ([date(2024, 2, 28), date(2024, 3, 1)], [0, 2]),
        ([datetime(2024, 3, 8), datetime(2024, 3, 8, 0, 1, 30)], [0, 90]),
        ([time(9, 30), time(9, 45)], [0, 900]),
        ([timedelta(minutes=1), timedelta(hours=25)], [60, 90000]),
        (["1,5", "2", 3], [1.5, 2, 3]),
    ],
)
def test_a_workbook_reads_like_text(tmp_path, cells, values):
    rows = [["Run 5"], [], [None, "x\n(unit)", "y", "note"], *([None, x, 1, '"a\tb'] for x in cells), ["Total", 0, 9]]
    book = workbook(tmp_path, Notes=[["Made on", date(2024, 1, 1)]], Data=rows, Empty=[])
    assert points(book)[0] == approx(values, rel=1e-15, abs=0)
    assert f"lines 1, {len(rows)}\n" in run(book)[0].stdout


def test_a_number_in_a_workbook_is_never_taken_for_thousands(tmp_path):
    book = workbook(tmp_path, Data=[["x", "y"], [1.125, "0,5"], [2.375, "1,5"]])
    assert points(book, "a*x --decimal ,") == [[1.125, 2.375], [0.5, 1.5]]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    book = workbook(tmp_path, One=[[1, 2], [3, 4]], Notes=[["none"]], Two=[[5, 6], [7, 8]])
    assert "--sheet: 'One', 'Two'" in refusal(book)
    assert "'One', 'Notes', 'Two'" in refusal(book, "a*x --sheet Three")
    assert points(book, "a*x --sheet Two") == [[5, 7], [6, 8]]


def test_a_damaged_workbook_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("data.csv", "1,2")
    for content in workbook(tmp_path, Data=[[1, 2]])[:900], (tmp_path / "other.zip").read_bytes():
        assert "cannot be read as a workbook" in refusal(content)


def test_tables_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST", 20_000)
    assert "20,000 bytes" in refusal("1,2\n" * 5001)
    assert "80,000 bytes unpacked" in refusal(workbook(tmp_path, Data=[["a" * 30_000, "b" * 30_000, "c" * 30_000]]))
    assert "2,500 cells" in refusal(workbook(tmp_path, Data=[[1, 2], *[[]] * 60, [None] * 60 + [1]]))
