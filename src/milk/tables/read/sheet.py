"""A table's cells before they have kinds, and how the table is found among titles and empty rows."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from milk._runtime.types import Bools, Ints
from milk.tables.wording import count, option, quoted, some

HEAD_ROWS = 200
"""How many rows are looked at to find the header."""

_NUMERIC = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


@dataclass
class Sheet:
    """Named columns of cells, as text or as their source typed them."""

    name: str
    cells: pl.DataFrame
    places: Ints
    """Where each row stands in the source, counted in `unit`s."""
    unit: str = "row"
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    categorical: Sequence[str] = ()
    """The columns that the source itself declares to be categories."""
    handmade: bool = True
    """Whether the cells were typed by people, as in CSV and workbooks, and not by a program."""
    path: Path | None = None
    guessed_encoding: bool = False
    """Whether the code page was guessed, so that letters beyond ASCII may not be the ones that were meant."""

    def __post_init__(self) -> None:
        self._exact = {name: name for name in self.cells.columns}
        self._alike: dict[str, list[str]] = {}
        for name in self._exact:
            self._alike.setdefault(name_key(name), []).append(name)

    @property
    def is_long(self) -> bool:
        """Whether a column's work is mostly in Polars and NumPy, and so worth a thread."""
        return len(self.cells) > 20_000

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"

    def match(self, name: Any) -> str | None:
        """The column of this name, in any letter case and spacing."""
        alike = self._alike.get(name_key(str(name)), [])
        return self._exact.get(str(name), alike[0] if len(alike) == 1 else None)

    def find(self, name: Any, role: str) -> str:
        """The column that the argument `role` names, or an error that offers the nearest."""
        if (found := self.match(name)) is not None:
            return found
        nearest = difflib.get_close_matches(name_key(str(name)), self._alike, n=1)
        hint = f" Did you mean {quoted(self._alike[nearest[0]][0])}?" if nearest else ""
        columns = some([quoted(column) for column in self._exact], most=12)
        raise ValueError(f"{role} {name!r} is not a column of {self.name}.{hint} Its columns are {columns}.")

    def take(self, rows: Ints) -> "Sheet":
        return replace(self, cells=self.cells[rows], places=self.places[rows])

    def drop_rows(self, unwanted: Bools, why: str | None = None) -> None:
        """Leave out the rows in a mask, saying `why` unless the caller asked for it."""
        if unwanted.any():
            rows = np.flatnonzero(unwanted)
            if why:
                self.notes.append(f"Left out {self.list_rows(rows, why)}.")
            self.cells, self.places = self.cells.filter(~unwanted), self.places[~unwanted]

    def drop_empty_rows(self, *, only_at_end: bool) -> None:
        empty = _rows_where(self.cells, _is_blank)
        if only_at_end:
            empty[: np.flatnonzero(~empty).max(initial=0)] = False
        self.drop_rows(empty, "without any value")

    def list_rows(self, rows: Ints, what: str) -> str:
        """Such as '2 rows without a label (line 4, line 9)'."""
        return Mentions(len(rows), [self.place(row) for row in rows[:5]]).as_rows(what)


def joined(sheets: Sequence[Sheet]) -> Sheet:
    """The rows of a table's batches, one below another."""
    if len(sheets) == 1:
        return sheets[0]
    cells = pl.concat([sheet.cells for sheet in sheets], rechunk=False)
    return replace(sheets[0], cells=cells, places=np.concatenate([sheet.places for sheet in sheets]))


@dataclass
class Mentions:
    """How many cells a note is about, and the first few of them. It can be added to, one sheet after another."""

    total: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, rows: Ints, describe: Callable[[int], str]) -> None:
        self.total += len(rows)
        self.first += map(describe, rows[: 5 - len(self.first)].tolist())

    def __bool__(self) -> bool:
        return self.total > 0

    def __str__(self) -> str:
        return some(self.first, self.total)

    def as_rows(self, what: str) -> str:
        """Such as '2 rows without a label (line 4, line 9)'."""
        return f"{count(self.total, 'row')} {what} ({self})"


def name_key(name: str) -> str:
    """What the spellings of a column's name have in common.

    >>> name_key("Bill Length  MM"), name_key("bill_length_mm")
    ('bill length mm', 'bill length mm')
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_header(head: Sequence[Sequence[str]]) -> int:
    """Which of a file's first rows, none of them empty, holds the column names.

    It is the first that is more than half as full as the data, unless a fuller row of names follows:
    then it was a title, a detail of the export, or a row of headings over groups of columns.
    """
    # R and pandas give their column of row names no name.
    filled = [len(row) if len(row) > 1 and all(row[1:]) else sum(map(bool, row)) for row in head]
    usual = sorted(filled)[len(filled) * 3 // 4]
    header = next(row for row, cells in enumerate(filled) if 2 * cells > usual)
    for row in range(header + 1, len(head) - 1):
        if filled[row] > filled[header]:
            if not _could_be_names(head[row], head[row + 1 :]) or any(map(_NUMERIC.fullmatch, head[header][2:])):
                break
            return row
    return header


def _could_be_names(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    if len(row) != len(below[0]) or any(map(_NUMERIC.fullmatch, row)):
        return False
    return not any(cell and cell == other for later in below for cell, other in zip(row, later, strict=False))


def under_header(name: str, header: Sequence[str], at: int, body: pl.DataFrame, places: Ints, unit: str) -> Sheet:
    """The table that `body` makes under `header`, which stands at place `at`, without its empty columns."""
    header = [unicodedata.normalize("NFC", cell) for cell in header]
    if twice := [cell for cell, uses in Counter(header).items() if cell and uses > 1]:
        raise ValueError(
            f"{name} has a duplicate column name in its header ({unit} {at}): {quoted(twice[0])}. Give each column "
            f"a name of its own or, if this is not the header, pass over it with {option('skip_rows', at)}."
        )
    names = [literal_name(cell) or unused_name(f"column {number}", header) for number, cell in enumerate(header, 1)]
    body = pl.DataFrame(
        [
            column.alias(label)
            for column, cell, label in zip(body, header, names, strict=True)
            if cell or not _is_blank(column).all()
        ]
    )
    sheet = Sheet(name, body, places, unit)
    if sum(map(bool, map(_NUMERIC.fullmatch, header))) > len(header) / 2:
        sheet.notes.append(f"Took {unit} {at} as the header, though it holds numbers. If it is data, add a header.")
    sheet.drop_rows(_rows_where(sheet.cells, _is_own_name), "repeating the header")
    return sheet


def literal_name(name: str) -> str:
    """A name that Polars will not take for a pattern, as it does '*' and '^x$'. It still matches the original."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def unused_name(name: str, taken: Sequence[str]) -> str:
    """`name`, lengthened until it is not among `taken`."""
    return unused_name(f"{name}_", taken) if name in taken else name


def _is_blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _is_own_name(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) == column.name


def _rows_where(cells: pl.DataFrame, test: Callable[[pl.Series], pl.Series]) -> Bools:
    """The rows whose every cell passes `test`. Few get past their first cell, so few cells are looked at."""
    rows = np.arange(len(cells))
    for column in cells:
        rows = rows[test(column if len(rows) == len(cells) else column.gather(rows)).fill_null(False).to_numpy()]
        if not len(rows):
            break
    return np.isin(np.arange(len(cells)), rows)


def title_notes(titles: Sequence[Sequence[str]], header_place: str) -> list[str]:
    """A note on the rows above the header, if there are any."""
    if not titles:
        return []
    first = quoted(next(filter(None, titles[0])))
    return [f"The header is {header_place}. Passed over {count(len(titles), 'row')} above it, starting {first}."]
