"""A file as people save it reads like the clean one, or the message says what is in doubt."""

import csv
import gzip
import io
import itertools
import multiprocessing
import os
import re
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import milk
from milk.tables.read import settings as options
from milk.tables.read.numbers import read_number
from milk.tables.read.shortcuts import numbers_with_mark

CLEAN = """site,mass,seen,count
Gävle,1250.5,2020-01-31,3
Lund,-39.25,2020-02-03,4
Gävle,,2021-12-01,7
Lund,8.0,2019-06-15,4
"""
EXPECTED = pl.DataFrame(
    {
        "site": ["Gävle", "Lund", "Gävle", "Lund"],
        "mass": [1250.5, -39.25, None, 8.0],
        "seen": [date(2020, 1, 31), date(2020, 2, 3), date(2021, 12, 1), date(2019, 6, 15)],
        "count": [3, 4, 7, 4],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")


def dates_like(spelling):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: format(date.fromisoformat(day[0]), spelling), CLEAN)


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\xa0250"),
    "minus sign": CLEAN.replace("-39", "−39"),
    "brackets": CLEAN.replace("-39.25", "(39.25)"),
    "units": CLEAN.replace(".5,", ".5 kg,").replace(".25,", ".25 kg,").replace("8.0", "8.0kg"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ä", "a\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Survey of 2021\n\n" + CLEAN,
    "padded title": "Survey,,,\nBy,Ana,,\n,,,\n" + CLEAN,
    "headings over columns": "Where,What,,When\n" + CLEAN,
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("3\n", "3\n\n,,,\n  \n") + ",,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "header again": CLEAN.replace("3\n", "3\nsite,mass,seen,count\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",2020-01-31", ', "2020-01-31"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "another case": CLEAN.replace("Lund,8", "lund,8"),
    "one date left as a serial": CLEAN.replace("2020-01-31", "43861"),
    "full stop": CLEAN.replace("Lund,8", "Lund.,8"),
    **{marker: CLEAN.replace(",,", f",{marker},") for marker in ["NA", "n/a", "#N/A", "NaN", "-", "#DIV/0!"]},
    **{form: dates_like(form) for form in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", '"%B %d, %Y"']},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(file, content):
    assert_frame_equal(milk.read_table(file(content)), EXPECTED)


def as_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_workbooks_parquet_and_frames(tmp_path):
    rows = [["Survey"], [], EXPECTED.columns, *EXPECTED.rows()]
    EXPECTED.write_parquet(tmp_path / "t.parquet")
    book = as_workbook(tmp_path / "t.xlsx", {"Notes": [["Read me"]], "Data": rows})
    frame = pd.read_csv(io.StringIO(CLEAN))
    typed = frame.astype({"mass": "Float64", "site": object, "seen": "datetime64[s]"})
    for source in [book, tmp_path / "t.parquet", EXPECTED, EXPECTED.lazy(), frame, typed, EXPECTED.to_dict()]:
        assert_frame_equal(milk.read_table(source), EXPECTED)


def test_a_late_odd_cell_in_a_workbook_is_reported_and_rounds_nothing(tmp_path):
    rows = [["a", "b"], *([1.25e-12 * (row + 1), "x"] for row in range(1200)), ["broken", "x"]]
    frame, notes = milk.read_table(as_workbook(tmp_path / "t.xlsx", {"Data": rows}), return_notes=True)
    assert frame["a"][0] == 1.25e-12
    assert "'broken' in row 1202" in notes[0]


def test_two_sheets_of_data_need_a_choice(tmp_path):
    book = as_workbook(tmp_path / "t.xlsx", {"A": [["x", "y"], [1, 2]], "B": [["x", "y"], [3, 4]]})
    with pytest.raises(ValueError, match="--sheet A"):
        milk.read_table(book)
    assert milk.read_table(book, sheet="B").rows() == [(3, 4)]
    with pytest.raises(ValueError, match="whose sheets are 'A', 'B'"):
        milk.read_table(book, sheet="C")


@pytest.mark.parametrize(
    ("content", "message", "keywords", "first"),
    [
        ('a,b\n"1,234",x\n"2,500",y\n', r"'1,234' in column 'a', line 2.*--decimal", {"decimal": "."}, 1234),
        ("a;b\n1,234;x\n2,500;y\n", "ambiguous number", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n950;y\n", "ambiguous number", {"decimal": ","}, 1234),
        ("a,b\n03/04/2020,x\n05/06/2020,y\n", "--dates day-first", {"dates": "month-first"}, date(2020, 3, 4)),
        ("a,b\nkg,\n1,x\n2,y\n3,x\n", "line 2 looks like a row of units.*--skip-rows 2", {"skip_rows": [2]}, 1),
        ("a,b\nkg,\n1,x\n1,y\n1,x\n", "row of units", {"skip_rows": [2]}, 1),
        ("a,b\n1,x\n2,y\n3,Total\n", "line 4 looks like a row of totals", {"keep_rows": [4]}, 1),
        ("a,b\n" + "2,3\n" * 8 + "16,24\n", "line 10 looks like a row of totals", {"skip_rows": 10}, 2),
        ("a,b\n1,x\n2,y\n3,z\n2,Mean\n1,SD\n", "line 5 looks like a row of totals", {"skip_rows": [5, 6]}, 1),
        ("By us, 2021\na,b\n1,2\n3,4\n5,7\n", "If it is the header", {"skip_rows": 1}, 1),
        ("a,b\n1,x\n2,y\nSource: us\n", "line 4 has 1 field", {"skip_rows": [4]}, 1),
    ],
)
def test_what_is_in_doubt_names_the_option_that_settles_it(file, content, message, keywords, first):
    with pytest.raises(ValueError, match=message):
        milk.read_table(file(content))
    assert milk.read_table(file(content), **keywords)["a"][0] == first


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("a,b\n1.234,x\n2.500,y\n", 1.234),
        ('a,b\n"1,234",0.5\n"2,500",1.5\n', 1234),
        ("a;b\n1.234;0,5\n950;1,5\n", 1234),
        ('a,b\n1.234,"0,5"\n950,"1,5"\n', 1234),
        ("a;b\n1,234;x\n0,125;y\n", 1.234),
        ("a,b\n03/04/2020,31/01/2020\n05/06/2020,30/01/2020\n", date(2020, 4, 3)),
        ("a,b\n2020-01-31T23:30:00-02:00,x\n2020-02-01 08:00,y\n", datetime(2020, 2, 1, 1, 30)),
        ("a,b\n123456789012345678,x\n123456789012345679,y\n", 123456789012345678),
        ("a,b\n31/01/55,x\n28/02/25,y\n", date(1955, 1, 31)),
        ("a,b\n43861,x\n43862,y\n", 43861),
        ("a,b\nTRUE,x\nfalse,y\n", True),
        ("a,b\n2,x\n3,x\n4,x\n5more,y\n5more,y\n", "2"),
        ("a,b\n1st,x\n2nd,x\n3rd,x\n3rd,y\n3rd,y\n", "1st"),
        ('a,b\n5" nail,x\n"two\nlines",y\n', '5" nail'),
        ("a,b\nNone,x\n-,y\nNa,z\n", "None"),
    ],
)
def test_the_rest_of_the_file_settles_a_cell(file, content, first):
    assert milk.read_table(file(content))["a"][0] == first


def test_an_odd_cell_leaves_a_number_column_and_is_reported(file):
    path = file("a,b\n1.5,x\n\n2.5,y\n0.5?,x\n4.5,y\n")
    with pytest.warns(UserWarning, match=r"'0.5\?' in line 5"):
        assert milk.read_table(path)["a"].to_list() == [1.5, 2.5, None, 4.5]


def test_a_first_row_below_a_detection_limit_is_no_row_of_units(file):
    frame, _ = milk.read_table(file("a,b\n<0.5,q\n1.5,x\n2.5,x\n3.5,y\n"), return_notes=True)
    assert frame["a"].to_list() == [0.25, 1.5, 2.5, 3.5]


def test_kinds_can_be_overridden_and_then_read_back_the_same(file):
    path = file("a,b\n01,1\n02,x\n01,y\n03,2\n")
    frame, _ = milk.read_table(path, category="a", number=["B"], return_notes=True)
    assert frame.rows() == [("01", 1), ("02", None), ("01", None), ("03", 2)]
    assert_frame_equal(milk.read_table(frame), frame)


def test_merged_spellings_are_listed_and_case_can_be_kept(file):
    path = file("gene,b\nOn,1\non,2\non,3\n")
    assert milk.read_table(path, return_notes=True)[1] == ["Merged spellings in column 'gene': read 'On' as 'on'."]
    assert milk.read_table(path, keep_case=True)["gene"].to_list() == ["On", "on", "on"]


def test_names_that_polars_takes_for_patterns_and_an_unnamed_first_column(file):
    assert milk.read_table(file(",*,^a$\nr,1,x\ns,2,y\n"), category=["*"]).rows() == [("r", "1", "x"), ("s", "2", "y")]


def test_other_code_pages(file):
    path = file("город,b\nОмск,1\n".encode("cp1251"))
    assert "not Unicode" in milk.read_table(path, return_notes=True)[1][0]
    assert milk.read_table(path, encoding="cp1251").to_dicts() == [{"город": "Омск", "b": 1}]
    with pytest.raises(ValueError, match="cannot be decoded"):
        milk.read_table(path, encoding="utf-8")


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


def test_limits(file, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="25,001 columns"):
        milk.read_table(file(",".join(f"c{i}" for i in range(25_001)) + "\n"))
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "near"), sheet.write(1_000_000, 16_000, "far")
    with pytest.raises(ValueError, match=r"limit is [\d,]+ cells"):
        milk.read_table(tmp_path / "far.xlsx")

    monkeypatch.setattr(options, "MAX_BYTES", 10_000)
    big, packed = b"a,b\n" + b"1,2\n" * 5000, io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", big)
    for content in [big, gzip.compress(big), packed.getvalue()]:
        with pytest.raises(ValueError, match="more than the limit"):
            milk.read_table(file(content))


def test_bad_arguments():
    with pytest.raises(TypeError, match="a path or a data frame"):
        milk.read_table(np.ones((3, 2)))
    with pytest.raises(TypeError, match="'a' must be a list of cells"):
        milk.read_table({"a": "xy"})
    with pytest.raises(TypeError, match=r"^Got an unexpected keyword argument 'decimals'. Did you mean 'decimal'"):
        milk.read_table(EXPECTED, decimals=",")
    with pytest.raises(ValueError, match="Did you mean 'mass'"):
        milk.read_table(EXPECTED, number=["mas"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_and_does_not_hang():
    milk.read_table(EXPECTED)
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(milk.read_table, ["any.csv"]).get(20)


@given(st.lists(st.lists(st.text('ab,;" \né', max_size=4), min_size=2, max_size=2), min_size=1, max_size=6))
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["n", "p", "q"], *([0.5, *row] for row in rows)])
    expected = [[" ".join(cell.split()) for cell in row] for row in rows]
    found = milk.read_table(path, separator=",", category=["p", "q"]).select("p", "q").rows()
    assert [[" ".join((cell or "").split()) for cell in row] for row in found] == expected


@given(st.text('a1,;.\t"\n\r -/e\0', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    path.write_bytes(text.encode())
    try:
        outcome = len(milk.read_table(path, return_notes=True)[0]) > 0
    except ValueError as error:
        outcome = bool(re.search(r"t\.csv|olumn", str(error)))
    assert outcome


def test_a_long_table_reads_like_a_short_one(file, on_threads):
    header, body = CLEAN.replace("Lund,8", "lund,8").split("\n", 1)
    long = on_threads(4, lambda: milk.read_table(file(f"{header}\n{body * 6000}")))
    assert_frame_equal(long, pl.concat([EXPECTED] * 6000))


@pytest.mark.parametrize("end", ["", "\n,\n"])
def test_an_empty_row_is_noted_whichever_way_the_file_is_parsed(file, end):
    frame, notes = milk.read_table(file("a,b,c\n1,2,3\n,,\n4,5,6\n" + end), return_notes=True)
    assert frame["a"].to_list() == [1, 4]
    assert "without any value (line 3" in notes[0]


def test_a_true_number_in_a_workbook_owes_nothing_to_the_decimal_commas_around_it(tmp_path):
    rows = [["a", "b"], [1.234, "0,5"], ["2,5", "1,5"], ["3.125", "2,5"], [None, "3,5"]]
    book = as_workbook(tmp_path / "t.xlsx", {"A": rows})
    assert milk.read_table(book, decimal=",")["a"].to_list() == [1.234, 2.5, 3125, None]
    assert milk.read_table(as_workbook(tmp_path / "t.xlsx", {"A": rows[:3]}))["a"].to_list() == [1.234, 2.5]


@pytest.mark.parametrize(("filler", "repeats", "values"), [("NA", 20_000, 3), ("<LOD", 60, 20)])
def test_a_few_measurements_among_many_fillers_are_numbers(filler, repeats, values):
    numbers = [each + 0.5 for each in range(values)]
    frame, _ = milk.read_table({"a": [*map(str, numbers), *[filler] * repeats]}, return_notes=True)
    assert frame["a"].drop_nulls().to_list() == numbers


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ('a,b,c\n1,x,2\n2,",3\n3,y,4\n4,",5\n5,z,6\n', "several rows as one quoted cell, from line 3"),
        ("a,b\n1,y\nnone,x\n2,y\nNA,x\n", "Took 'none' in column 'a' as missing"),
        ("a,b\n900,x\n1.2k,y\n2k,y\n0,x\n3k,x\n", "1 row without it (line 2) to be on the same scale"),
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


@pytest.mark.parametrize("title", ["", "Survey\n"])
@pytest.mark.parametrize(("separator", "inner"), ["\t,", ";,", "|,", "\t;", "|;", "\t|"])
def test_a_commoner_separator_inside_a_cell_of_every_line(file, title, separator, inner):
    rows = [[f"{town}{inner} b{inner} c{inner} d", size] for town, size in zip("tuvw", "n123", strict=True)]
    frame = milk.read_table(file(title + "".join(separator.join(row) + "\n" for row in rows)))
    assert (frame.columns, frame["n"].to_list()) == (rows[0], [1, 2, 3])


@pytest.mark.parametrize(
    "content", ["a,b\nx;y,1\nu;v,2\n", 'a,b,"c;d"\nx,1,"x;y"\nu,2,"u;v"\n', "a,\tb\nx,\t1\nu,\t2\n"]
)
def test_a_rarer_separator_that_parts_no_fields(file, content):
    assert milk.read_table(file(content))["b"].to_list() == [1, 2]


@given(st.lists(st.from_regex(r"\$? ?-?[01]{1,3}([.,][01]{2,3}){0,3}( ?(kg|\$))?", fullmatch=True), max_size=9))
def test_the_quick_reading_of_numbers_agrees_with_the_careful_one(cells):
    for unit, mark in itertools.product(["", "$", "kg"], ".,"):
        for cell, value in zip(cells, numbers_with_mark(pl.Series(cells, dtype=pl.String), unit, mark), strict=True):
            if not np.isnan(value):
                number = read_number(cell.strip())
                assert number.values[mark] == value
                assert number.unit in ("", unit)


def test_times_of_day_beside_dates_in_doubt():
    cells = ["03/04/2020 1:30 PM", "31/01/2020 23:59:58.5", "31/01/2020 25:00", "01/02/2020 0:30 +02:00", "01/02/2020"]
    frame, notes = milk.read_table({"a": cells}, return_notes=True)
    moments = [datetime(2020, 4, 3, 13, 30), datetime(2020, 1, 31, 23, 59, 58, 500_000), None]
    assert frame["a"].to_list() == [*moments, datetime(2020, 1, 31, 22, 30), datetime(2020, 2, 1)]
    assert "'31/01/2020 25:00' in row 2" in notes[0]
