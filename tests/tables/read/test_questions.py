"""What is in doubt is asked about, and the advice works when it is followed."""

import gzip
from datetime import date

import pytest

import milk
from tests.tables.read.samples import CLEAN, EXPECTED, as_workbook


@pytest.mark.parametrize(
    ("content", "message", "keywords", "first"),
    [
        ('a,b\n"1,234",x\n"2,500",y\n', r"'1,234' in column 'a', line 2.*--decimal", {"decimal": "."}, 1234),
        ("a;b\n1,234;x\n2,500;y\n", "ambiguous number", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n950;y\n", "ambiguous number", {"decimal": ","}, 1234),
        ("a,b\n1.234,0.5\n950,1.5\n", "ambiguous number", {"decimal": ","}, 1234),
        ("a,b\n03/04/2020,x\n05/06/2020,y\n", "--dates day-first", {"dates": "month-first"}, date(2020, 3, 4)),
        ("a,b\nkg,\n1,x\n2,y\n3,x\n", "line 2 looks like a row of units.*--skip-rows 2", {"skip_rows": [2]}, 1),
        ("a,b\nkg,\n1,x\n1,y\n1,x\n", "row of units", {"skip_rows": [2]}, 1),
        ("a,b\n1,x\n2,y\n3,Total\n", "line 4 looks like a row of totals", {"keep_rows": [4]}, 1),
        ("a,b\n" + "2,3\n" * 8 + "16,24\n", "line 10 looks like a row of totals", {"skip_rows": 10}, 2),
        ("a,b\n1,x\n2,y\n3,z\n2,Mean\n1,SD\n", "line 5 looks like a row of totals", {"skip_rows": [5, 6]}, 1),
        ("By us, 2021\na,b\n1,2\n3,4\n5,7\n", "If it is the header", {"skip_rows": 1}, 1),
        ("a,b\n900,x\n1.2k,y\n2k,y\n0,x\n3k,x\n", "'900' in column 'a', line 2, lacks the 'k'", {"number": "a"}, 900),
        ("a,b\n0.15,x\n12%,y\n30%,y\n", "lacks the '%'.*--number a", {"number": "a"}, 0.15),
        ("a,2,x\n1,3,x\n2,1,y\n3,1,y\n", "line 1 could be the header.*--no-header", {"header": True}, 1),
        ("a,b\n1,x\n2,y\nSource: us\n", "line 4 has 1 field", {"skip_rows": [4]}, 1),
    ],
)
def test_what_is_in_doubt_names_the_option_that_settles_it(file, content, message, keywords, first):
    with pytest.raises(ValueError, match=message):
        milk.read_table(file(content))
    assert milk.read_table(file(content), **keywords)["a"][0] == first


def test_a_first_row_below_a_detection_limit_is_no_row_of_units(file):
    frame, _ = milk.read_table(file("a,b\n<0.5,q\n1.5,x\n2.5,x\n3.5,y\n"), return_notes=True)
    assert frame["a"].to_list() == [0.25, 1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "a header but no rows"),
        ("a,b,a\n1,2,3\n", r"duplicate column name in its header \(line 1\): 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 fields, but the header has 3"),
        ("a,b,c\n1,2\n4,5,6\n6,7,8\n", "line 2 has 2 fields"),
        ("a,b\nx,y,z\nu,v\nw,t\n", "line 2 has 3 fields"),
        ("a,b\nx,3,5\ny,4,7\n", "line 2 has 3 fields"),
        (("a,b\n" + f"{'é' * 500},1\n" * 3000).encode() + b"\xe9,2\n", "Line 3002 of table.csv cannot be decoded"),
        *[(rows, "LIBSVM") for rows in ["1 1:0.5\n-1 2:0.7 3:1\n", "# by us\n-1\n1 1:5 2:1 # x\n"]],
        ('a,b\n"x\ny",2\n3,4,5\n', "line 4 has 3 fields"),
        ("a,b,c\n" + '1,"2,2",3\n' * 500 + "4,5\n", "line 502 has 2 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3.*never closed"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text table"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_files_name_the_cause(file, content, message):
    with pytest.raises(ValueError, match=message):
        milk.read_table(file(content))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ('a,b,c\n1,x,2\n2,",3\n3,y,4\n4,",5\n5,z,6\n', "several rows as one quoted cell, from line 3"),
        ("a,b\n1,y\nnone,x\n2,y\nNA,x\n", "Took 'none' in column 'a' as missing"),
        ("a,b\n900,x\n1.2g,y\n2g,y\n0,x\n3g,x\n", "1 row without it (line 2) to be on the same scale"),
    ],
)
def test_a_reading_that_may_lose_something_is_noted(file, content, note):
    assert note in milk.read_table(file(content), return_notes=True)[1][0]


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        ("csv", {"sheet": "A"}, "--sheet A .* is a text file, not a workbook"),
        ("csv", {"skip_rows": 6}, "--skip-rows 6 .* lines of table.csv run from 1 to 5"),
        ("csv", {"skip_rows": 0}, "run from 1 to 5"),
        ("csv", {"keep_rows": [2, 9]}, "--keep-rows 9"),
        ("csv", {"keep_rows": 2, "skip_rows": 2}, "contradicts"),
        ("xlsx", {"encoding": "utf-8"}, "--encoding utf-8 .* is a workbook"),
        ("xlsx", {"separator": ";"}, "is a workbook"),
        ("xlsx", {"skip_rows": 6}, "rows of t.xlsx run from 1 to 5"),
        ("frame", {"sheet": "A"}, "neither a text file nor a workbook"),
        ("frame", {"skip_rows": 4}, "run from 0 to 3"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(file, tmp_path, source, keywords, message):
    book = as_workbook(tmp_path / "t.xlsx", {"A": [EXPECTED.columns, *EXPECTED.rows()]})
    table = {"csv": file(CLEAN), "xlsx": book, "frame": EXPECTED}[source]
    assert len(milk.read_table(table, skip_rows=3 if source == "frame" else 5)) == 3
    with pytest.raises(ValueError, match=message):
        milk.read_table(table, **keywords)
