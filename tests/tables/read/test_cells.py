"""What the cells of a column are taken to mean."""

import itertools
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import milk
from milk.tables.read.cells.dates import microseconds, read_date
from milk.tables.read.cells.numbers import read_number
from milk.tables.read.parsing.shortcuts import iso_dates, numbers_with_mark
from milk.tables.read.reading import read_columns
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import usable_columns
from milk.tables.read.sources import open_sheet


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


def test_kinds_can_be_overridden_and_then_read_back_the_same(file):
    path = file("a,b\n01,1\n02,x\n01,y\n03,2\n")
    frame, _ = milk.read_table(path, category="a", number=["B"], return_notes=True)
    assert frame.rows() == [("01", 1), ("02", None), ("01", None), ("03", 2)]
    assert_frame_equal(milk.read_table(frame), frame)


def test_merged_spellings_are_listed_and_case_can_be_kept(file):
    path = file("gene,b\nOn,1\non,2\non,3\n")
    assert milk.read_table(path, return_notes=True)[1] == ["Merged spellings in column 'gene': read 'On' as 'on'."]
    assert milk.read_table(path, keep_case=True)["gene"].to_list() == ["On", "on", "on"]


@pytest.mark.parametrize(("filler", "repeats", "values"), [("NA", 20_000, 3), ("<LOD", 60, 20)])
def test_a_few_measurements_among_many_fillers_are_numbers(filler, repeats, values):
    numbers = [each + 0.5 for each in range(values)]
    frame, _ = milk.read_table({"a": [*map(str, numbers), *[filler] * repeats]}, return_notes=True)
    assert frame["a"].drop_nulls().to_list() == numbers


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


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["850", "1.250.000", *["1.200", "45.000"] * 300], [850, 1_250_000, 1200, 45_000]),
        ([*["1.200", "45.001"] * 300, "1.250.000"], [1200, 45_001]),
        ([*["1.036", "1.041"] * 20, "1,5"], [1.036, 1.041]),
        (["042", "0042", "420", "0420"], ["042", "0042", "420", "0420"]),
        (["042", "0042", *map(str, range(100, 2000, 23))], ["042", "0042", "100"]),
        (["18446744073709551615", "18446744073709551614"], [2**64 - 1, 2**64 - 2]),
        (["R$ 1.234,56", "R$ 7,50"], [1234.56, 7.5]),
        (["1 day", "2 DAYS", "3 days", "4 days"], [1, 2, 3, 4]),
        (["12%", "15", "30%"], [12, 15, 30]),
        (["<0.5", ">3", "1.5", "2.5"] * 3, [0.25, 4.5, 1.5]),
        (["90+", *map(str, range(20, 50))], [135, 20]),
        (["9 am", *(f"{hour} pm" for hour in range(1, 9))], [32_400, 46_800]),
        ([f"{year}-{year - 1999:02}" for year in range(2000, 2016)], ["2000-01", "2001-02"]),
        (["10.1.1", "10.2.3", "11.4.2"], ["10.1.1"]),
        (["15JAN2024", "Mon, 15 Jan 2024", "Monday, January 15, 2024", "2024年1月15日"], [date(2024, 1, 15)] * 4),
        (["Apr 2024", "Q2 2024"], [date(2024, 4, 1)] * 2),
        (["AAa", "Aaa", "III", "iii", "AbC", "abc"], ["AAa", "Aaa", "III", "iii", "AbC", "abc"]),
        (["01", "02", "12"], [1, 2, 12]),
        (["10³", "2×10⁻²", "10⁶", "5"], [1000, 0.02, 1e6, 5]),
        (["12.5¹", "3①", *map(str, range(30))], [None, None, 0]),
        (["4 m²", "5 m2"], [4, 5]),
        (["<0.5", ">3", *(f"1.{digit}5" for digit in range(10))], [0.25, 4.5, 1.05]),
        (["<5", "5-10", ">10", "<5"], ["<5", "5-10", ">10"]),
        (["14:35", "2:35 PM", "0:00:30"], [52_500, 52_500, 30]),
        (["14:35", "15", "9:00"], [52_500, None]),
        (["59:30", "1:02:10", "20:05"], [3570, 3730, 1205]),
        (["99-01-15", "24-05-30"], [date(1999, 1, 15), date(2024, 5, 30)]),
        (["15/01/24", "02/04/23", "30/05/24"], [date(2024, 1, 15)]),
        (["15-01-24", "02-04-23", "30-05-24"], [date(2024, 1, 15)]),
        (["2020-03", "2021Q2"], [date(2020, 3, 1), date(2021, 4, 1)]),
        (["AA", "Aa", "aa", "AaBb", "aabb"], ["AA", "Aa", "aa", "AaBb", "aabb"]),
        (["Yes", "No", "yes", "NO", "Yes", "No"], ["Yes", "No", "Yes", "No"]),
        (["M", "F", "m", "M"], ["M", "F", "M"]),
        (["10³ x", "103 x", "a", "b"], ["10³ x", "103 x"]),
        (["ZA", "NA", "US", ""], ["ZA", "NA", "US", None]),
        (["MALE", "NA", "FEMALE"], ["MALE", None]),
    ],
    ids=lambda value: ascii(value)[:25],
)
def test_a_column_is_read_from_its_own_cells(cells, values):
    frame, _ = milk.read_table({"a": cells}, return_notes=True)
    assert frame["a"].to_list()[: len(values)] == values


@pytest.mark.parametrize("ticks", ["1,3", "3,1", "2,10"])
def test_ticked_boxes_say_nothing_of_decimal_marks(file, ticks):
    text = f'ticks|density\n"{ticks}"|1.036\n2|1.041\n"2,4"|1.007\n'
    assert milk.read_table(file(text.replace("|", ",")))["density"].to_list() == [1.036, 1.041, 1.007]
    with pytest.raises(ValueError, match="ambiguous number"):  # between tabs, they could as well be grades
        milk.read_table(file(text.replace("|", "\t")))


def test_markers_of_missing_values_can_be_replaced(file):
    path = file("a,b\n-999,NA\n-999.0,x\n3,-999\n4,\n")
    assert milk.read_table(path, missing="-999").rows() == [(None, "NA"), (None, "x"), (3, None), (4, None)]
    assert milk.read_table({"a": [-999.0, 1.5]}, missing=[-999])["a"].to_list() == [None, 1.5]


@pytest.mark.parametrize("words", ["the cat sat on mat {}", "猫がマットに座った{}", "кот сел на коврик {}"])
def test_free_text_is_kept_as_it_was_written(words):
    texts = [words.format(row) for row in range(20)] + [words.format(0).upper() + "."]
    sheet = open_sheet({"note": [*texts, "NA"]}, Reading())
    (column,), left_out, _ = usable_columns(read_columns(sheet, {"note": None}, Reading()), sheet, Reading())
    assert (column.kind, list(column.levels), left_out) == ("text", texts, {})
    assert np.array_equal(column.values, [*range(21), np.nan], equal_nan=True)


ISO = r"(19|20)?[0-9]{2}-[01]?[0-9]-[0-3]?[0-9]([ T][0-2]?[0-9]:[0-6][0-9](:[0-5][0-9](\.[0-9]{1,3})?)?)?"


@given(st.lists(st.from_regex(ISO, fullmatch=True), min_size=1, max_size=9))
def test_the_quick_reading_of_dates_agrees_with_the_careful_one(cells):
    for cell, value in zip(cells, iso_dates(pl.Series(cells)), strict=True):
        if not np.isnan(value):
            assert {microseconds(moment) for moment in read_date(cell).values()} == {value}
