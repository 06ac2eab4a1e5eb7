"""A table's cells before they have kinds."""

import difflib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from milk._runtime.types import Bools, Ints
from milk.tables.wording import count, quoted, some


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
    unnamed: Collection[str] = ()
    """The columns that had no name in the file, and were given one."""
    guessed_encoding: bool = False
    """Whether the code page was guessed, so that letters beyond ASCII may not be the ones that were meant."""

    @cached_property
    def _exact(self) -> dict[str, str]:
        return {name: name for name in self.cells.columns}

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._exact:
            alike.setdefault(name_key(name), []).append(name)
        return alike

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

    def rows(self, start: int, stop: int) -> Sheet:
        if stop - start >= len(self.cells) and not start:
            return self
        return replace(self, cells=self.cells[start:stop], places=self.places[start:stop])

    def take(self, rows: Ints) -> Sheet:
        return replace(self, cells=self.cells[rows], places=self.places[rows])

    def without(self, unwanted: Bools) -> Sheet:
        """The rows that are not in a mask."""
        return self.take(np.flatnonzero(~unwanted)) if unwanted.any() else self

    def empty_rows(self) -> Bools:
        return _rows_where(self.cells, is_blank, len(self.cells))

    def repeated_headers(self) -> Bools:
        """The rows in which each column holds its own name, as where several files were put end to end."""
        named = (column for column in self.cells if column.name not in self.unnamed)
        found = _rows_where(named, lambda column: column.cast(pl.String) == column.name, len(self.cells))
        return found & (self.cells.width > len(self.unnamed))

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


def literal_name(name: str) -> str:
    """A name that Polars will not take for a pattern, as it does '*' and '^x$'. It still matches the original."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def unused_name(name: str, taken: Sequence[str]) -> str:
    """`name`, lengthened until it is not among `taken`."""
    return unused_name(f"{name}_", taken) if name in taken else name


def is_blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _rows_where(columns: Iterable[pl.Series], test: Callable[[pl.Series], pl.Series], height: int) -> Bools:
    """The rows whose every cell passes `test`. Few get past their first cell, so few cells are looked at."""
    rows, passed = np.arange(height), np.zeros(height, bool)
    for column in columns:
        rows = rows[test(column if len(rows) == height else column.gather(rows)).fill_null(False).to_numpy()]
        if not len(rows):
            break
    passed[rows] = True
    return passed
