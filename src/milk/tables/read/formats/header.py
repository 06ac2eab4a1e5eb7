"""Finding a table's column names among the first rows of a file, or finding that it has none."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from milk._runtime.types import Ints
from milk.tables.read.cells.meanings import NO_QUANTITY
from milk.tables.read.cells.numbers import read_number
from milk.tables.read.sheet import Sheet, literal_name, unused_name
from milk.tables.wording import count, option, quoted

Row: TypeAlias = Sequence[str]

HEAD_ROWS = 200
"""How many rows are looked at to find the header."""

NUMERIC = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)
_VALUE = re.compile(r"[-+<>$€£]?[\d.,]*\d(?:[\d.,:/ T-]*\d)?(e[-+]?\d+|%)?", re.IGNORECASE)  # a number, date or time


class Head(NamedTuple):
    """The first rows of a file that are not empty, and where each stands, counted in `unit`s."""

    name: str
    rows: Sequence[Row]
    places: Sequence[int]
    unit: str

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"


class Header(NamedTuple):
    written: list[str]
    """Each column's name in the file, or '' if it has none."""
    names: list[str]
    height: int
    """How many rows of the head stand above the data."""
    notes: list[str]

    def sheet(self, head: Head, body: pl.DataFrame, places: Ints) -> Sheet:
        body.columns = self.names
        unnamed = {name for name, written in zip(self.names, self.written, strict=True) if not written}
        return Sheet(head.name, body, places, head.unit, list(self.notes), unnamed=unnamed)


def find_header(head: Head, has_header: bool | None, wanted: Collection[str]) -> Header:
    """`has_header` is what the caller said, if anything. `wanted` are the names that a model needs."""
    rows = head.rows
    at = 0 if has_header is False else _first_full_row(rows)
    notes = [f"Passed over {count(at, 'row')} above {head.place(at)}, starting {quoted(next(filter(None, rows[0])))}."]
    notes = notes if at else []
    if has_header is False or (has_header is None and _lacks_header(rows[at], rows[at + 1 :], wanted)):
        if has_header is None:
            notes.append(
                f"Took {head.place(at)} as data, and named the columns 1 to {len(rows[at])}. "
                f"If it is the header, give {option('header', True)}."
            )
        return Header([""] * len(rows[at]), [str(number) for number in range(1, len(rows[at]) + 1)], at, notes)

    written, height = list(rows[at]), at + 1
    if _repeated(written) and height < len(rows) and _has_word_over_values(rows[height], rows[height + 1 :]):
        written, height = _stacked(written, rows[height]), height + 1
    elif _repeated(written) and at and len(rows[at - 1]) == len(written) and sum(map(bool, rows[at - 1])) > 1:
        written, notes = _stacked(rows[at - 1], written), notes if at > 1 else []
    if twice := _repeated(written):
        raise ValueError(
            f"{head.name} has a duplicate column name in its header ({head.place(at)}): {quoted(twice[0])}. Give each "
            f"column a name of its own or, if the file has no header, give {option('header', False)}."
        )
    if has_header is None and 2 * sum(map(bool, map(NUMERIC.fullmatch, written))) > len(written):
        notes.append(f"Took {head.place(at)} as the header. If its numbers are data, give {option('header', False)}.")
    return Header(written, _names(written), height, notes)


def with_row_names(header: Header) -> Header:
    """R writes each row's name first, and no name above those."""
    written = ["", *header.written]
    return header._replace(written=written, names=_names(written))


def _names(written: Row) -> list[str]:
    cells = [unicodedata.normalize("NFC", cell) for cell in written]
    return [literal_name(cell) or unused_name(f"column {number}", cells) for number, cell in enumerate(cells, 1)]


def _repeated(row: Row) -> list[str]:
    return [
        cell for cell, uses in Counter(unicodedata.normalize("NFC", cell) for cell in row).items() if cell and uses > 1
    ]


def _stacked(upper: Row, lower: Row) -> list[str]:
    """Names from two rows. A heading in the upper one covers the blanks to its right."""
    headings: Iterable[str] = itertools.accumulate(upper, lambda heading, cell: cell or heading)
    return [
        f"{heading}_{cell}" if heading and cell else cell or own
        for heading, own, cell in zip(headings, upper, lower, strict=False)
    ]


def _first_full_row(rows: Sequence[Row]) -> int:
    """The first row that is more than half as full as the data, unless a fuller row of names follows.

    Then it was a title, a detail of the export, or a row of headings over groups of columns.
    """
    # R and pandas give their column of row names no name.
    filled = [len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    first = next(at for at, cells in enumerate(filled) if 2 * cells > usual)
    for at in range(first + 1, len(rows) - 1):
        if filled[at] > filled[first]:
            if not _could_be_names(rows[at], rows[at + 1 :]) or any(map(NUMERIC.fullmatch, rows[first][2:])):
                break
            return at
    return first


def _could_be_names(row: Row, below: Sequence[Row]) -> bool:
    if len(row) != len(below[0]) or any(map(NUMERIC.fullmatch, row)):
        return False
    return not any(cell and cell == other for later in below for cell, other in zip(row, later, strict=False))


def _lacks_header(row: Row, below: Sequence[Row], wanted: Collection[str]) -> bool:
    """Whether a row is like those below it: values over values, and words that recur in their columns."""
    below = [other for other in below if len(other) == len(row) and (other != row or _repeated(row))]
    if _has_word_over_values(row, below):
        return False
    if wanted:  # a model whose own table had no header needs columns that are named by their positions
        numbered = all(name.isdecimal() and 0 < int(name) <= len(row) for name in wanted)
        return numbered and [cell for cell in row if cell in wanted] != sorted(wanted, key=int)
    columns = [(cell, column) for cell, column in zip(row, zip(*below, strict=True), strict=False) if _is_given(cell)]
    values = [cell for cell, column in columns if _VALUE.fullmatch(cell) and _holds_values(column)]
    words = [(cell, column) for cell, column in columns if not _VALUE.fullmatch(cell) and not _is_prose(cell, column)]
    recurring = sum(cell in column for cell, column in words)
    alone = sum(cell not in column and 4 * len(set(column)) <= len(column) for cell, column in words)
    as_data = recurring + (0 if _is_scale(values) or alone > recurring else len(values))
    return as_data > (2 * alone if values else len(words) - recurring)


def _has_word_over_values(row: Row, below: Sequence[Row]) -> bool:
    columns = zip(*(other for other in below if len(other) == len(row)), strict=True)
    return any(
        _is_given(cell) and not _VALUE.fullmatch(cell) and cell not in column and _holds_values(column)
        for cell, column in zip(row, columns, strict=False)
    )


def _is_prose(cell: str, column: Row) -> bool:
    """Whether a cell is a sentence above other sentences, and so could as well be data as a name."""
    return cell.count(" ") >= 3 and cell not in column and 2 * len(set(column)) > len(column)


def _is_given(cell: str) -> bool:
    return cell.lower() not in NO_QUANTITY


def _holds_values(column: Row) -> bool:
    given = [bool(_VALUE.fullmatch(cell)) for cell in column if _is_given(cell)]
    return 10 * sum(given) > 9 * len(given)


def _is_scale(cells: Row) -> bool:
    """Whether values could name columns, as years, days and wavelengths do: they run one way, and not by chance."""
    numbers = [next(iter(number.values.values())) for cell in cells if (number := read_number(cell))]
    if len(numbers) < len(cells):
        return len(numbers) == 0 and len(set(cells)) == len(cells) > 2
    steps = np.diff(numbers)
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(steps) > 5 or (bool(np.allclose(steps, steps[0])) and (len(steps) > 1 or all(map(str.isdigit, cells))))
