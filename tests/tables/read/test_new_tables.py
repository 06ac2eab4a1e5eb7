"""A model reads new rows as its training table was read, whether whole, in batches or one at a time."""

from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milk.tables.read.cells.dates import microseconds
from milk.tables.read.feature import TableFeature
from milk.tables.read.new_table import NewTable
from milk.tables.read.one_row import RowReader
from milk.tables.read.reading import declared_kinds, read_columns
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import features_of, stack, usable_columns, with_calendar
from milk.tables.read.sources import open_sheet


def trained(table, **keywords):
    reading = Reading.of(keywords)
    sheet = open_sheet(table, reading)
    kinds = dict.fromkeys(sheet.cells.columns) | declared_kinds(sheet, reading)
    return with_calendar(usable_columns(read_columns(sheet, kinds, reading), sheet, reading).columns)


def cells(features, table):
    return NewTable(features, False, table, {}).whole().cells


def day(*parts):
    return microseconds(datetime(*parts))


@pytest.mark.parametrize(
    ("training", "keywords", "new", "expected"),
    [
        ("a\tb\n8.500\t22,5\n9.100\t30,1\n", {}, "a\tb\n8.500\t22\n", [8500, 22]),
        ("a\tb\n850\t22,5\n910\t30,1\n", {}, "a\tb\n8.500\t22\n", [8500, 22]),
        ("a\tb\n8.500\t22,5\n9.100\t30,1\n", {}, "a,b\n8.500,22\n8.25,22\n", [8.5, 22]),
        ("a,b\n8.5,22.5\n9.1,30.1\n", {}, "a;b\n8,500;22,5\n", [8.5, 22.5]),
        ("a,b\n8.5,1\n9.1,3\n", {}, "a,b\n" + "8.500,1\n" * 20 + '"1,5",1\n', [8.5, 1]),
        ("a,b\n01/02/2023,3\n03/02/2023,5\n", {"dates": "day-first"}, "a,b\n02/11/2023,3\n", [day(2023, 11, 2), 3]),
        ("a,b\n01/02/2023,3\n03/02/2023,5\n", {"dates": "day-first"}, "a,b\n02/13/2023,3\n", [day(2023, 2, 13), 3]),
        ("a,b\n24-01-15,3\n24-01-16,5\n", {"dates": "year-first"}, "a,b\n24-02-03,3\n", [day(2024, 2, 3), 3]),
        ("a\tb\n8.500\t22,5\n9.100\t30,1\n", {}, "a,b,p_sick\n8.500,22,0.25\n", [8500, 22]),
        ("a,b\n13/02/2023,3\n14/02/2023,5\n", {}, "a,b,c\n02/11/2023,3,12/31/2020\n", [day(2023, 11, 2), 3]),
        ("a,b\nTrue,1\nFalse,0\n", {}, "a,b\n1,True\n", [1, 1]),
        ("a,b\nyes,1\nno,0\n", {}, {"a": [False], "b": [False]}, [0, 0]),
        ("a,b\n02139,42\n10001,7\n", {"category": "b"}, {"a": [2139], "b": ["007"]}, [0, 1]),
        ("a,b\n042,A\n0042,a\n", {}, {"a": [42], "b": ["a"]}, [-1, 1]),
        ("a,b\nZA,3\nNA,-9\nUS,4\n", {"missing": "-9"}, "a,b\nNA,-9\n", [0, np.nan]),
        ("a,b\n14:35,59:30\n9:00,20:00\n", {}, {"a": [time(1, 0)], "b": ["1:00"]}, [3600, 60]),
        ("5,x\n7,y\n3,x\n", {}, "4,y\n", [4, 1]),
        ("5,7\n7,3\n3,4\n", {"header": False}, "2,1\n4,4\n", [2, 1]),
        ("5,7\n7,3\n3,4\n", {"header": False}, "1,2,prediction\n4,6,x\n", [4, 6]),
    ],
)
def test_a_model_remembers_how_its_columns_were_written(file, training, keywords, new, expected):
    features = features_of(trained(file(training), **keywords))
    assert np.array_equal(cells(features, file(new) if isinstance(new, str) else new)[0], expected, equal_nan=True)


def test_a_unit_that_only_some_new_cells_have_is_warned_of():
    table = NewTable(features_of(trained({"a": ["1.2k", "7k"]})), False, {"a": ["900", "2k", "3k"]}, {})
    table.whole()
    assert "1 row without it (row 0)" in table.losses[0]


def test_features_of_milk_1_0_read_only_what_they_read_then():
    kinds = {"n": "number", "d": "date", "t": "category", "z": "category"}
    levels = {"t": ["False", "True"], "z": ["02139"]}
    features = [TableFeature(name, kind, levels.get(name, [])) for name, kind in kinds.items()]
    row = cells(features, {"n": ["<0.5"], "d": ["24-01-15"], "t": [1], "z": [2139]})[0]
    assert np.array_equal(row, [np.nan, day(2015, 1, 24), -1, -1], equal_nan=True)
    assert np.isnan(cells(features[:2], {"n": ["USD 5", "90+"], "d": ["2024-01", "14:35"]})).all()
    column = cells(features[:1], {"n": ["850", "1.200", "1.250.000", "10³", *["1.300"] * 20]})[:4, 0]
    assert column.tolist() == [850, 1.2, 1_250_000, 103]


def test_a_date_gives_the_parts_that_recur_and_may_lose_its_trend():
    moments = pd.date_range("2023-01-01", periods=300, freq="31h")
    columns = trained({"at": moments.to_numpy(), "on": moments[:5].normalize().to_numpy().repeat(60)})
    assert [column.name for column in columns] == ["at", "at (hour)", "at (weekday)", "at (month)", "on"]
    features = features_of(columns[1:4])
    assert [(feature.name, feature.kind) for feature in features] == [("at", "date")]
    expected = np.column_stack([moments.hour, moments.day_of_week + 1, moments.month])
    assert np.array_equal(stack(columns[1:4])[0], expected)
    assert np.array_equal(cells(features, {"at": moments.strftime("%d/%m/%Y %H:%M").tolist()}), expected)


def mixed(rows):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "income": [f"{each}.500" for each in random.integers(1, 99, rows)],
            "town": random.choice(["Lund", "Umeå", "NA"], rows),
            "note": [f"this is note number {each}" for each in random.integers(rows, size=rows)],
            "seen": [f"0{each}/02/2023" for each in random.integers(1, 9, rows)],
        }
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_batches_give_the_cells_notes_and_sample_of_the_whole(tmp_path, monkeypatch, suffix):
    features = features_of(trained(mixed(40), dates="day-first"))
    odd = {"income": ["lots", "1.250.000"], "town": ["Oslo", "Rome"], "note": [None, "x"], "seen": ["-", "02/28/2023"]}
    frame = pl.concat([mixed(150), pl.DataFrame(odd), mixed(1).clear(30), mixed(50), pl.DataFrame(odd)])
    getattr(frame, f"write_{suffix}")(path := tmp_path / f"t.{suffix}")
    monkeypatch.setattr("milk.tables.read.new_table._SAMPLE", 60)

    def outcome(rows):
        texts = [None if np.isnan(cell) else rows.texts[int(cell)] for cell in rows.cells[:, 2]]
        return np.nan_to_num(np.delete(rows.cells, 2, axis=1)).tolist(), texts, rows.sheet.cells.rows()

    whole = NewTable(features, False, path, {})
    rows = whole.whole()
    assert len(rows.cells) == len(frame)
    assert rows.cells[0, 0] > 1000  # as only the last rows prove
    monkeypatch.setattr("milk.tables.read.sources._BLOCK", 100)
    monkeypatch.setattr("milk.tables.read.formats.parquet._BATCH_ROWS", 17)
    assert len(list(NewTable(features, False, path, {}).batches())) > 10
    pieces = NewTable(features, False, path, {})
    assert outcome(pieces.whole()) == outcome(rows)
    assert outcome(pieces.sample) == outcome(whole.sample)
    assert (pieces.notes, len(pieces.notes), len(pieces.sample.cells)) == (whole.notes, 3, 60)


FEATURES = [
    TableFeature("x", "number", [], "", ","),
    TableFeature("x", "number", [], "kg", "."),
    TableFeature("x", "number", [], "", "", ["-9"]),
    TableFeature("x", "number", [], "", "", binary=True),
    TableFeature("x", "number", [], "", "h:m"),
    TableFeature("x", "number", []),
    TableFeature("x", "date", [], "", "month-first", parts=("", "hour", "weekday", "month")),
    TableFeature("x", "category", ["007", "1.5", "NA", "true", "Lund"], "", ""),
    TableFeature("x", "text", [], "", ""),
]
TEXTS = [
    "1.234",
    "1,5",
    "1.5",
    " 7 ",
    "5 kg",
    "5 lb",
    "-9",
    "NA",
    "",
    "yes",
    "9:30",
    "<3",
    "1e999",
    "lund",
    "02/03/2020",
]
CELLS = [*TEXTS, None, np.nan, np.inf, 1.5, -9, 7, True, 10**30, date(2020, 2, 3), datetime(2020, 2, 3, 4, 5)]


@pytest.mark.parametrize("feature", FEATURES, ids=range(len(FEATURES)))
def test_one_row_is_read_as_a_table_of_it_is_or_is_left_to_that(feature):
    quick = [(cell, read) for cell in CELLS if (read := RowReader([feature], False).read({"x": cell}))]
    assert len(quick) >= 4
    for cell, (values, texts) in quick:
        table = NewTable([feature], False, {"x": [cell]}, {})
        rows = table.whole()
        assert np.array_equal(values, rows.cells, equal_nan=True), cell
        assert (texts, table.losses) == (rows.texts, []), cell


@given(st.lists(st.from_regex(r"-?[019]{1,4}([.,][05]{1,3}){0,2}", fullmatch=True), min_size=1, max_size=60))
def test_a_training_table_reads_the_same_when_it_comes_back(texts):
    table = {"x": texts}
    for mark in ".,":
        if columns := [column for column in trained(table, decimal=mark) if column.kind == "number"]:
            again = NewTable(features_of(columns), False, table, {"decimal": mark}).whole().cells
            assert np.array_equal(again, stack(columns)[0], equal_nan=True)
