"""Workbooks, Parquet, ARFF and frames read as a CSV file does. Other formats are refused by name."""

import gzip
import io
import multiprocessing
import os
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import milk
from milk.tables.read import reading_options as options
from tests.tables.read.samples import CLEAN, EXPECTED, as_workbook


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


def test_a_true_number_in_a_workbook_owes_nothing_to_the_decimal_commas_around_it(tmp_path):
    rows = [["a", "b"], [1.234, "0,5"], ["2,5", "1,5"], ["3.125", "2,5"], [None, "3,5"]]
    book = as_workbook(tmp_path / "t.xlsx", {"A": rows})
    assert milk.read_table(book, decimal=",")["a"].to_list() == [1.234, 2.5, 3125, None]
    assert milk.read_table(as_workbook(tmp_path / "t.xlsx", {"A": rows[:3]}))["a"].to_list() == [1.234, 2.5]


def test_workbooks_as_people_keep_them(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        hidden, sheet = book.add_worksheet("Old"), book.add_worksheet("Data")
        for row in range(50):
            hidden.write_row(row, 0, range(row, row + 9))
        sheet.activate(), hidden.hide()
        duration, clock = book.add_format({"num_format": "[h]:mm:ss"}), book.add_format({"num_format": "hh:mm"})
        sheet.write_row(1, 2, ["grade", "site", "score", "took", "at"])
        sheet.write_column(2, 2, [1, "None", 2, "None"])
        sheet.merge_range(2, 3, 4, 3, "Lund")
        sheet.write(5, 3, "Umeå")
        sheet.write_column(2, 4, [1.5, 2.5])
        sheet.write_formula(4, 4, "=A1", None, "#NAME?"), sheet.write_formula(5, 4, "=A1", None, "#NULL!")
        sheet.write_column(2, 5, [0.05, "DNF", 1.25, 0.5], duration)
        sheet.write_column(2, 6, [0.25, 0.5, 0.75, 0], clock)
        sheet.write_blank(1_048_575, 200, None, clock)
    with zipfile.ZipFile(tmp_path / "t.xlsx") as old, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as new:
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(b"#NULL!", b"#SPILL!"))
    frame, notes = milk.read_table(tmp_path / "u.xlsx", return_notes=True)
    assert frame.to_dict(as_series=False) == {
        "grade": ["1", "None", "2", "None"],
        "site": ["Lund", "Lund", "Lund", "Umeå"],
        "score": [1.5, 2.5, None, None],
        "took": [4320, None, 108_000, 43_200],
        "at": [21_600, 43_200, 64_800, 0],
    }
    assert "'DNF' in row 4" in notes[-1]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
@pytest.mark.parametrize("index", [None, "position"])
def test_parquet_from_pandas_reads_as_the_frame(tmp_path, frequency, index):
    pytest.importorskip("pyarrow")
    periods = pd.Series(pd.period_range("1969-06-01", periods=9, freq=frequency)).mask(np.arange(9) == 2)
    frame = pd.DataFrame({"x": np.arange(9) / 2, "when": periods}).sample(frac=1, random_state=0).rename_axis(index)
    frame.to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(milk.read_table(tmp_path / "t.parquet"), read := milk.read_table(frame))
    assert read["when"].dtype.is_temporal() or frequency == "Y"


def test_long_integers_with_a_gap_keep_their_digits():
    ids = [1234567890123456789, None, 1234567890123456790]
    assert milk.read_table(pd.DataFrame({"id": pd.array(ids, "Int64")}))["id"].to_list() == ids


def test_arff(file):
    head = "% Note\r\n@RELATION r\r\n@attribute 'the size' real\r\n@attribute kind { '1', 'a b'}\r\n@data\r\n"
    frame = milk.read_table(file(head + "1.5,'a b'\r\n?,'1'\r\n2,?\r\n", "t.arff"))
    assert frame.to_dict(as_series=False) == {"the size": [1.5, None, 2], "kind": ["a b", "1", None]}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("+1 1:0.7 2:1 4:-0.3 \n-1 1:0.5 3:1e-3\n", "LIBSVM"),
        ("@relation r\n@attribute a string\n@data\nx\n", "ARFF"),
        ("@relation r\n", "ARFF"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "JSON"),
        ("<html><table>", "HTML"),
        (b"SQLite format 3\0", "SQLite"),
        (b"ARROW1\0\0", "Feather"),
        (b"BZh91AY&SY", "bzip2"),
    ],
)
def test_other_formats_are_refused_by_name(file, content, name):
    with pytest.raises(ValueError, match=name):
        milk.read_table(file(content))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_of_a_fork_server_read_tables_though_it_imported_polars(tmp_path):
    script = """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context
        from milk import datasets, read_table
        if __name__ == "__main__":
            read_table(path := datasets.path("iris"))
            server = get_context("forkserver")
            server.set_forkserver_preload(["milk.tables.read.reading"])
            with ProcessPoolExecutor(1, server) as pool:
                print(pool.submit(read_table, path).result().shape)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    environment = os.environ | {"PYTHONPATH": str(Path(milk.__file__).parents[1])}
    assert (
        subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, timeout=100) == b"(150, 5)\n"
    )


@pytest.mark.parametrize("piped", [False, True])
def test_a_parquet_file_that_is_longer_than_a_read_buffer(tmp_path, monkeypatch, rng, piped):
    frame = pl.DataFrame({"x": rng.random(50_000)})
    frame.write_parquet(path := tmp_path / "t.parquet")
    with path.open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert_frame_equal(milk.read_table("-" if piped else path), frame)
