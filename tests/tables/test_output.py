import csv
import io
import re

import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from milk.tables.output import write_csv
from milk.tables.read.reading_options import Reading
from milk.tables.read.sources import open_sheet


def written(frame):
    write_csv([frame], file := io.BytesIO())
    return file.getvalue().decode()


def test_csv_has_no_live_formulas_and_keeps_its_numbers():
    live = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-\ncmd", "-1+cmd|' /C calc'!A0"]
    harmless = ["-1.5", "-1,5", "+3", "-1e-3", "-", "+", "a=b", "-1,234.5"]
    frame = pl.DataFrame({"=x": live + harmless, "n": [-1.5] * 16})
    header, *rows = csv.reader(io.StringIO(written(frame)))
    assert header == ["'=x", "n"]
    assert rows == [[text, "-1.5"] for text in [f"'{text}" for text in live] + harmless]


def test_a_csv_in_pieces_defuses_each_cell_in_its_place(monkeypatch):
    monkeypatch.setattr("milk.tables.output._PIECE", 4)
    frame = pl.DataFrame({"a": ["x", "=1", None], "n": [1, -2, 3], "b": ["@y", "-3", "+z"]})
    assert written(frame) == "a,n,b\nx,1,'@y\n'=1,-2,-3\n,3,'+z\n"


@given(st.lists(st.text("=+-';\t\n\"@1aC. ", min_size=1, max_size=7).map(str.strip).filter(bool), min_size=1))
@example(["''"])
@example(["='"])
@example(["'a'"])
def test_no_separator_exposes_a_formula_and_the_reader_undoes_the_apostrophes(tmp_path_factory, cells):
    frame = pl.DataFrame({"n": 1, "=x": cells})
    (path := tmp_path_factory.mktemp("output") / "t.csv").write_text(text := written(frame), newline="")
    assert not re.search(r'[;\t\n][ "]*[=@]', text)
    read = open_sheet(path, Reading(separator=",", header=True)).cells
    assert (read.columns, read["=x"].to_list()) == (frame.columns, cells)
