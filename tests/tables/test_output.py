import csv
import io

import polars as pl

from milk.tables.output import write_csv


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
