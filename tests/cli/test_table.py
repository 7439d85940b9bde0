"""Tables as people save them give the same numbers as a clean one, or a message with the line."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gradswarm.cli.names import matches
from gradswarm.cli.tables.columns import read_columns
from gradswarm.cli.tables.files import read_text
from gradswarm.cli.tables.rows import Hints
from gradswarm.cli.tables.table import read_table

BODY = "0,1250.5\n0.5,-3\n2,0.25\n"
CLEAN = "t,y\n" + BODY
VALUES = [[0, 0.5, 2], [1250.5, -3, 0.25]]


def read(text, **options):
    hints = Hints(**options)
    data = text.encode() if isinstance(text, str) else text
    table = read_table(read_text(io.BytesIO(data), hints), ["t", "y", "A"], hints)
    columns = [(matches(name, table.headings) or [position])[0] for position, name in enumerate("ty")]
    return table, read_columns(table, columns, 1, hints)[0]


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "spaces, commas and four digits": "y t z\n1250,5 0 1000,5\n-3 0,5 2000,5\n0,25 2 3000,5\n",
    "aligned with spaces": "    t       y\n  0    1250.5 \n  0.5    -3\n  2       0.25\n",
    "aligned with tabs": "t\t\ty\n0\t\t1250.5\n0.5\t-3\n2\t\t0.25\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted decimal commas": '"t","y"\n"0","1250,5"\n"0,5","-3"\n"2","0,25"\n',
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands points": "t;y\n0;1.250,5\n0,5;-3\n2;0,25\n",
    "thousands spaces": "t;y\n0;1\u00a0250,5\n0,5;-3\n2;0,25\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("1250.5", "１２５０．５"),
    "units in every cell": "t,y\n0 s,1250.5°C\n0.5 s,-3°C\n2 s,0.25°C\n",
    "dollars": 't,y\n0,"$1,250.50"\n0.5,-$3.00\n2,$0.25\n',
    "euros": "t;y\n0;1.250,50 €\n0,5;-3,00 €\n2;0,25 €\n",
    "wells that start with a digit": "well,t,y\n1A,0,1250.5\n1B,0.5,-3\n2A,2,0.25\n",
    "Markdown": "| t | y |\n|:---|---:|\n| 0 | 1250.5 |\n| 0.5 | -3 |\n| 2 | 0.25 |\n",
    "bars": CLEAN.replace(",", "|"),
    "other comment marks": '@ title "a"\n! t y\n@TYPE xy\n' + BODY.replace(",", " "),
    "Fortran exponents": CLEAN.replace("0.25", "2.5D-01"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows code page": ("t (µs),y (°C)\n" + BODY).encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n \n") + ",\n,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comments": '# "run 5, again\nt,y\n% 1,2\n0,1250.5\n// note\n0.5,-3  # odd\n2,0.25\n#3,4\n',
    "headings in a comment": "# Run 5\n# t y\n" + BODY.replace(",", " "),
    "labelled headings": "b1 = 500 250 2.3 0.1\nData:  t  y\n" + BODY.replace(",", " "),
    "title": "Decay of sample 7\n\n" + CLEAN,
    "title with a comma": "Decay, second try\n" + CLEAN,
    "padded title": "Decay,\n,\n" + CLEAN,
    "title with numbers": "Run 5 on 3 May\nGain 20\n" + CLEAN.replace(",", " "),
    "settings": "Instrument,DSO 1204\nPoints,3\nDate,2024-05-03\n\n" + CLEAN,
    "many settings": "".join(f"key{i},{i}\n" for i in range(300)) + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "rule": "t    y\n---- ----\n" + BODY.replace(",", " "),
    "units row": "t,y\ns,A\n" + BODY,
    "group row": "Input,Output\n" + CLEAN,
    "units in spaced headings": "t (s) y [mV]\n" + BODY.replace(",", " "),
    "index column": ",t,y\n0,0,1250.5\n1,0.5,-3\n2,2,0.25\n",
    "text column with spaces": "well\tt\ty\nA 1\t0\t1250.5\nA 2\t0.5\t-3\nA 3\t2\t0.25\n",
    "date column": "when,t,y\n2024-05-03 10:00,0,1250.5\n2024-05-03 10:01,0.5,-3\n2024-05-03 10:02,2,0.25\n",
    "occasional notes": 't,y,notes\n0,1250.5\n0.5,-3,"lamp off,\nthen on"\n2,0.25\n',
    "gaps in another column": "t,y,z\n0,1250.5,\n0.5,-3,7\n2,0.25,n/a\n",
    "percent heading": "%RH,t,y\n40,0,1250.5\n41,0.5,-3\n42,2,0.25\n",
    "percentages": "t;y\n0%;125050 %\n50%;-300,0 %\n200%;25 %\n",
    "full-width brackets": "t（s）,y（V）\n" + BODY,
    "percentages as headings": "t,y,5%\n0,1250.5,1\n0.5,-3,1\n2,0.25,1\n",
    "dashes as units": "t,y\n-,-\n" + BODY,
    "a first heading of #": "#,t,y\n1,0,1250.5\n2,0.5,-3\n3,2,0.25\n",
    "quoted row names": '"t" "y" "note"\n"1" 0 1250.5 "a b"\n"2" 0.5 -3 "c"\n"3" 2 0.25 "d"\n',
    "row names that are words": "t\ty\nA\t0\t1250.5\nB\t0.5\t-3\nC\t2\t0.25\n",
    "notes with no heading": "t,y\n0.0,1250.5,ok\n0.5,-3,ok\n2,0.25,ok\n",
    "a line break in the first cell": 'note,t,y\n"two\n\nlines",0,1250.5\nb,0.5,-3\n"3, 4\n",2,0.25\n',
    "a line break between the numbers": 't,note,y\n0,"a\nb",1250.5\n0.5,,-3\n2,"c\r\nd",0.25\n',
    "line breaks in headings": '"t\n(s)","y\n(V)"\n' + BODY,
    "an inch mark": 't,y,pipe\n0,1250.5,2"\n0.5,-3,3"\n2,0.25,4"\n',
    "a total": CLEAN + "Total,1247.75\n",
    "a total beside the labels": "well,t,y\nA,0,1250.5\nB,0.5,-3\nC,2,0.25\nSumme,2.5,1247.75\n",
    "statistics": "id,t,y\nA,0,1250.5\nB,0.5,-3\nC,2,0.25\n\nStatistics\nMean:,0.8,416\nSt. dev.,1,723\n",
    "total as a category": "kind,t,y\ntotal,0,1250.5\nfree,0.5,-3\ntotal,2,0.25\n",
    "a sample called Max": "name,t,y\nAda,0,1250.5\nBo,0.5,-3\nMax,2,0.25\n",
    "extremes": "name,t,y\nA,0,1250.5\nB,0.5,-3\nC,2,0.25\nMin,0,-3\nMax,2,1250.5\n",
    "statistics with short names": "id,t,y\nA,0,1250.5\nB,0.5,-3\nC,2,0.25\nMean (n=3),1,416\nSEM,1,417\nn,3,3\n",
    "subtotals": "id,t,y\nTotal,2.5,1248\nA,0,1250.5\nA,0.5,-3\nA Total,0.5,1247.5\nB,2,0.25\nB Total,2,0.25\n",
    "headings that start like a total": "mean 1,t,y\n7,0,1250.5\n7,0.5,-3\n7,2,0.25\n",
    "a mark for each column": "t;y\n0;1250.5\n0,5;-3\n2;0.25\n",
    "a column of units": "t,y,unit\n0,1250.5,mV\n0.5,-3,mV\n2,0.25,mV\n",
    "a setting with two numbers": "Range,1,5\nname,t,y,z\nA,0,1250.5,1\nB,0.5,-3,1\nC,2,0.25,1\n",
    "a setting above commented headings": "Operator,Kim\n# t,y\n" + BODY,
    "a footer": CLEAN + "End of data\n",
    "settings below": CLEAN + "\nPoints,3\nCollected 3 May 2024, 10:00\n" + "Slit (nm),2.0\n" * 300,
    "settings for each channel": "Samples\t3\t3\t\n*End*\nt\ty\tz\tComment\n0\t1250,5\t1\n0,5\t-3\t1\n2\t0,25\t1\n",
    "a comment among the rows": "# t y\n0 1250.5\n\n# lamp off\n0.5 -3\n2 0.25\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_table_reads_like_a_clean_one(text):
    table, values = read(text)
    assert values.tolist() == VALUES
    assert matches("t", table.headings) and matches("y", table.headings)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "Decay\n" + BODY,
        "3\n" + BODY,
        "# about this file\n" + BODY,
        BODY.encode("utf-8-sig"),
        "XUNITS,nm\nPOINTS,3\nXYDATA\n" + BODY + "\n## More\n[Comments]\nSample,glass\nGain,2\n",
        "Maker,Acme\nPoints,3\n\n" + BODY,
        ">>>Begin<<<\n" + BODY + ">>>End<<<\n",
    ],
)
def test_with_no_headings_the_first_row_is_data(text):
    table, values = read(text)
    assert (table.headings, values.tolist()) == (["col1", "col2"], VALUES)


def test_every_line_that_is_not_data_is_accounted_for():
    table, _ = read("Title\n# note\nt,y\ns,V\n0,1\n\n#1,2\n2,3\n")
    assert (table.skipped, table.lines) == ([1, 2, 4, 7], [5, 8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        ("t,y\n", "line 1, is"),
        ("y\n1\n2\n", "two or more numbers"),
        ("t,y\n0 s,1 V\n1 s,2 V\n2 s,900 mV\n", "line 4, column 'y': '900 mV' is not in V"),
        (CLEAN.replace("-3", "(3)"), "line 3, column 'y'.*minus sign"),
        ("t,y,unit\n0,900,mV\n1,1.1,V\n", "'y' mixes V and mV"),
        (CLEAN.replace("-3", "3 mV"), "line 3, column 'y': '3 mV' is not a plain number"),
        (CLEAN.replace("-3", "inf"), "line 3, column 'y': 'inf'"),
        (CLEAN.replace("-3", "1_0"), "line 3, column 'y': '1_0'"),
        ("t,y\nabout 0,1\n" + BODY, "line 2, column 't': 'about 0'"),
        ("O.1,1\n" + BODY, "line 1, column 'col1': 'O.1'"),
        (CLEAN + "blank,3\n", "line 5, column 't': 'blank'"),
        (CLEAN + "\n3,oops\n", "line 6, column 'y': 'oops'"),
        (CLEAN + "3 s,4 V\n", "line 5, column 't': '3 s'"),
        ("t;y;z\n1.250;0.5;1,5\n2.500;0.7;2,5\n", "line 2, column 't'.*--decimal"),
        (CLEAN + "3", "line 5 has 1 cell, but the table has 2 columns"),
        ("t,y\n1,5%\n2,6\n3,7%\n", "line 3, column 'y': '6' is not in %"),
        ("t\ty\tz\n1\t1.500\t0,5\n2\t1.670\t0,7\n", "line 2, column 'y'.*--decimal"),
        ("t\ty\tnote\n1\t10\t21\ta\n2\t20\t41\tb\n", "line 1 has 3 headings, but the rows below it have 4"),
        ("t,y\n" + "2024-03-08 09:30:00 CET,5.5\n" * 3, "two or more numbers"),
        ("t,y\n" + "Fri Mar  8 09:30:00 2024,5\n" * 3, "two or more numbers"),
        (CLEAN + CLEAN, "line 5, column 't': 't'"),
        (CLEAN + "Second run\n" + BODY, "line 5 has 1 cell, but the table has 2 columns"),
        (CLEAN.replace("1250.5", "1,250.5"), "line 2 has 3 cells"),
        ("t y z\n1 3\n4 5 6\n7 8 9\n", "line 2 has 2 cells"),
        ("t,y\n0,5,1,5\n1,5,2,5\n", "line 1 has 2 headings, but the rows below it have 4 cells"),
        ("run y t\n1 2\n3 4\n", "line 1 has 3 headings"),
        ("t;y\n1;1,234\n2;5,678\n", "line 2, column 'y'.*'1,234'.*--decimal"),
        ("t;y\n1;1.234\n2;999\n", "line 2, column 'y'.*'1.234'.*--decimal"),
        ("t;y\n1;1,5\n2;2.5\n", "line 3, column 'y': '2.5'.*',' as the decimal mark"),
        ('t,y,note\n0,1,"\n1,2,"\n2,3,ok\n', "line 2: .*quotation mark"),
        ('t,y,note\n0,1,"a\nb"\n1,x,c\n2,3,d\n', "line 4, column 'y'"),
        (b"PK\x03\x04 and so on", "save the table as .xlsx or CSV"),
    ],
)
def test_a_bad_or_ambiguous_table_gets_a_message_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1.234, 5.678]), (".", [1234, 5678])])
def test_the_decimal_mark_can_be_given(decimal, expected):
    assert read("t;y\n1;1,234\n2;5,678\n", decimal=decimal)[1][1].tolist() == expected


def test_a_column_that_is_not_used_may_show_the_decimal_mark():
    assert read('t,y,z\n1,"1,234",0.5\n2,"5,678",0.7\n')[1][1].tolist() == [1234, 5678]


def test_headings_that_are_numbers_can_be_pointed_out():
    table, values = read("3,2\ntime,405\n" + BODY, header=2)
    assert (table.headings, table.skipped, values.tolist()) == (["time", "405"], [1], VALUES)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("T", [1]),
        ("t", [0]),
        ("Flow_rate", [2]),
        ("flow_rate", [2]),
        ("v", []),
        ("V", [3, 4]),
        ("V (mV)", [3]),
        ("µ", [5]),
    ],
)
def test_names_match_headings_without_their_units(name, expected):
    assert matches(name, ["t (s)", "T/K", "Flow rate [l/min]", "V (mV)", "V (kV)", "μ"]) == expected


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), ("  ", ",")]),
    st.booleans(),
)
def test_written_numbers_come_back_exactly(rows, marks, headed):
    separator, decimal = marks
    lines = [separator.join(f"{number:.16e}".replace(".", decimal) for number in row) for row in rows]
    assert_array_equal(read("\n".join([f"t{separator}y"] * headed + lines))[1], np.transpose(rows))


NUMBERS = st.builds(round, st.floats(-5000, 5000), st.sampled_from([0, 1, 2, 4]))
NOTES = st.text('ab 1,;"\n\té%', max_size=8).map("n{}".format)
NOTES = NOTES.filter(lambda note: not re.search(r"(?s)\n.*1.*1", note))  # such a line may be a row, and is refused
ABOVE = ["Run 5", "Sample{0}glass", "Gain{0}20", "# 1{0}2", "", "Date{0}2024-05-03", "Decay, second try"]
BELOW = ["End of data", "\nPoints{0}3", "# 1{0}2", "", "{0}{0}", "Total{0}1{0}2", "[Comments]"]


@st.composite
def saved_tables(draw):
    """The text, its numbers and the line of each row."""
    separator, decimal = draw(st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,", " .", " ,"]))
    rows = draw(st.lists(st.tuples(NUMBERS, NUMBERS, NOTES), min_size=3, max_size=8))
    order = draw(st.permutations(range(draw(st.sampled_from([2, 3])))))
    text = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=quoting)
    text.writelines(line.format(separator) + "\n" for line in draw(st.lists(st.sampled_from(ABOVE), max_size=4)))
    writer.writerow(["t", "y", "note"][column] for column in order)
    lines = []
    for t, y, note in rows:
        lines.append(text.getvalue().count("\n") + 1)
        cells = [
            f"{t:.4f}".replace(".", decimal),
            f"{y:.2e}".replace(".", decimal),
            note.replace("\t", " " + separator),
        ]
        writer.writerow(cells[column] for column in order)
    below = draw(st.lists(st.sampled_from(BELOW), max_size=3, unique=True))
    text.writelines(line.format(separator) + "\n" for line in below)
    return text.getvalue(), [[t for t, _, _ in rows], [float(f"{y:.2e}") for _, y, _ in rows]], lines


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    saved_tables(), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
)
def test_what_surrounds_the_numbers_does_not_change_them(saved, line_end, encoding):
    text, numbers, lines = saved
    table, values = read(text.replace("\n", line_end).encode(encoding))
    assert (values.tolist(), table.lines) == (numbers, lines)


def test_a_line_break_in_a_quoted_note_starts_no_other_table():
    table, values = read('t,y,note\n1,5,a\n2,6,"b\nc"\n1,7,d\n2,8,e\n')
    assert (values.tolist(), table.lines) == ([[1, 2, 1, 2], [5, 6, 7, 8]], [2, 3, 5, 6])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*'0123,,;\t \n\n\n"#%.-:ty', "1,2\n", "3 4\n", "2024-01-02", "10:00:00", "Total"])))
def test_any_text_is_read_or_refused(pieces):
    try:
        table, values = read("".join(pieces))
    except ValueError as error:
        assert re.match("line |the table", str(error))
    else:
        assert not np.isinf(values).any() and values.shape == (2, len(table.lines))
        assert not set(table.lines) & set(table.skipped)
