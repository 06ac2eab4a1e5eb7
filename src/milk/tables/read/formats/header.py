"""Finding a table's column names among the first rows of a file, or finding that it has none."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import polars as pl

from milk._runtime.types import Ints
from milk.tables.read.formats.first_row import Row, has_misfit, is_number, verdict
from milk.tables.read.sheet import Sheet, literal_name, unused_name
from milk.tables.wording import count, option, quoted

HEAD_ROWS = 200
"""How many rows are looked at to find the header."""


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
    rows, at = head.rows, _first_full_row(head.rows)
    if has_header or (has_header is None and not _is_data(head, at, wanted)):
        header = _named(head, at)
        if has_header is None and 2 * sum(map(is_number, header.written)) > len(header.written):
            cure = option("header", False)
            header.notes.append(f"Took {head.place(at)} as the header. If its numbers are data, give {cure}.")
        return header
    width = len(rows[at])
    while at and len(rows[at - 1]) == width and (has_header is False or verdict(rows[at - 1], rows[at:]) == "data"):
        at -= 1  # it is no title, but a row with many gaps
    notes = _title_notes(head, at)
    if has_header is None:
        notes.append(
            f"Took {head.place(at)} as data, and named the columns 1 to {width}. "
            f"If it is the header, give {option('header', True)}."
        )
    return Header([""] * width, [str(number) for number in range(1, width + 1)], at, notes)


def _named(head: Head, at: int) -> Header:
    """The names in a row. If some repeat, they are joined with those of the row below or above."""
    rows, written, height, notes = head.rows, list(head.rows[at]), at + 1, _title_notes(head, at)
    if _repeated(written) and height < len(rows) and has_misfit(rows[height], rows[height + 1 :]):
        written, height = _stacked(written, rows[height]), height + 1
    elif _repeated(written) and at and len(rows[at - 1]) == len(written) and sum(map(bool, rows[at - 1])) > 1:
        written, notes = _stacked(rows[at - 1], written), _title_notes(head, at - 1)
    if twice := _repeated(written):
        raise ValueError(
            f"{head.name} has a duplicate column name in its header ({head.place(at)}): {quoted(twice[0])}. Give each "
            f"column a name of its own or, if the file has no header, give {option('header', False)}."
        )
    return Header(written, _names(written), height, notes)


def _title_notes(head: Head, rows: int) -> list[str]:
    start = quoted(next(filter(None, head.rows[0])))
    return [f"Passed over {count(rows, 'row')} above {head.place(rows)}, starting {start}."] if rows else []


def with_row_names(header: Header) -> Header:
    """R writes each row's name first, and no name above those."""
    written = ["", *header.written]
    note = "Each row has one field more than the header. Took the first for the row's name, as R writes it."
    return Header(written, _names(written), header.height, [*header.notes, note])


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
    """The first row below any comments that is over half as full as the data, unless a fuller row of names follows.

    Then it was a title, a detail of the export, or a row of headings over groups of columns.
    """
    if comments := _comments(rows):
        return comments + _first_full_row(rows[comments:])
    # R and pandas give their column of row names no name.
    filled = [len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    first = next(at for at, cells in enumerate(filled) if 2 * cells > usual)
    for at in range(first + 1, len(rows) - 1):
        if filled[at] > filled[first]:
            if not _could_be_names(rows[at], rows[at + 1 :]) or any(map(is_number, rows[first][2:])):
                break
            return at
    return first


def _comments(rows: Sequence[Row]) -> int:
    """How many rows at the top start with '#', unless the last of them could be the header."""
    at = next((at for at, row in enumerate(rows[:-1]) if not row[0].startswith("#")), 0)
    if at and len(rows[at - 1]) == len(rows[at]):
        return at if _could_be_names(rows[at], rows[at + 1 :]) and has_misfit(rows[at], rows[at + 1 :]) else at - 1
    return at


def _could_be_names(row: Row, below: Sequence[Row]) -> bool:
    if len(row) != len(below[0]) or any(map(is_number, row)):
        return False
    return not any(cell and cell == other for later in below for cell, other in zip(row, later, strict=False))


def _is_data(head: Head, at: int, wanted: Collection[str]) -> bool:
    """Whether a row is like those below it. If that is unclear, an error asks."""
    row = head.rows[at]
    below = [other for other in head.rows[at + 1 :] if other != row or _repeated(row)]
    if wanted:  # a model whose own table had no header needs columns that are named by their positions
        numbered = all(name.isdecimal() and 0 < int(name) <= len(row) for name in wanted)
        is_named = [cell for cell in row if cell in wanted] == sorted(wanted, key=int) if numbered else True
        return not is_named and not (has_misfit(row, below) and verdict(row, below) == "names")
    if (found := verdict(row, below)) == "unclear":
        raise ValueError(
            f"In {head.name}, {head.place(at)} could be the header or a row of data. "
            f"Give {option('header', True)} if it names the columns, or {option('header', False)} if not."
        )
    return found == "data"
