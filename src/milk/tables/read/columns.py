"""Turning a sheet's cells into columns of numbers, dates, categories and free text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from milk._core.raw import is_free_text
from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.numbers import CURRENCIES
from milk.tables.read.cells.spelling import markers
from milk.tables.read.feature import Kind, Part, TableFeature
from milk.tables.read.parsing.categories import MOST_MERGED, read_levels, read_texts
from milk.tables.read.parsing.kinds import Survey, are_codes
from milk.tables.read.parsing.notation import Context
from milk.tables.read.parsing.quantities import QuantityReader, typed_kind
from milk.tables.read.parsing.shortcuts import PlainNumbers, Spellings, as_text
from milk.tables.read.reading_options import Reading
from milk.tables.read.sheet import Sheet
from milk.tables.wording import option, quoted

_MULTIPLIERS = frozenset(["k", "K", "M", "B", "bn", "mn", "Mio", "million", "billion", "万"])


@dataclass
class Column:
    """A column as floats: numbers, microseconds since 1970, or positions in `levels`. NaN is missing."""

    name: str
    kind: Kind
    values: Floats
    levels: Sequence[str] = ()
    unit: str = ""
    """What was written beside its numbers."""
    unreadable: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose cells held something else, and count as missing."""
    notes: list[str] = field(default_factory=list)
    """If there are unreadable cells, the first is about them."""
    notation: str = ""
    missing: list[str] | None = None
    """With `notation`, as in `TableFeature`."""
    source: str = ""
    """The table's column that it comes from. That is its own name, unless it is a `part` of a date."""
    part: Part = ""
    is_as_written: bool = False
    """Whether every cell that is not null is spelt exactly as its level."""

    def __post_init__(self) -> None:
        self.source = self.source or self.name


class ColumnReader:
    """Reads the columns of a sheet that no model has seen, finding the kind and the notation of each."""

    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.sheet, self.reading, self.context = sheet, reading, Context(sheet, reading)

    def read(self, name: str, kind: Kind | None = None) -> Column:
        """One column, of the given kind or of the kind that it looks like."""
        cells = readable_cells(self.sheet, name)
        if cells.dtype != pl.String:
            if (kind or typed_kind(cells)) == "category":
                return self._categories(as_text(cells), may_be_text=False)
            clock = "h:m" if cells.dtype in (pl.Time, pl.Duration) else ""
            return self._quantities(cells, kind or typed_kind(cells), Survey("number", clock=clock))
        if kind == "category":
            return self._categories(cells, may_be_text=False)
        plain = PlainNumbers.of(cells)
        survey = Survey("number") if plain.is_all else Survey.of(cells, self.reading.missing or ())
        if kind is None and survey.kind == "number" and not plain.proves_point and are_codes(cells):
            return self._categories(cells, may_be_text=False)
        if kind or survey.kind != "category":
            if kind is None and survey.unit:
                self._ask_about_scale(cells, survey.unit)
            return self._quantities(cells, kind or survey.kind, survey, plain)
        column = self._categories(cells, may_be_text=True)
        if survey.is_mostly_numbers:
            column.notes.append(
                f"Column {quoted(name)} mixes numbers and text, and was read as categories. "
                f"{option('number', name)} keeps just its numbers."
            )
        return column

    def _ask_about_scale(self, cells: pl.Series, unit: str) -> None:
        """A unit that some cells lack is usually just left unwritten. But 900 is not on the scale of 1.2k."""
        if unit != "%" and unit.strip(CURRENCIES) not in _MULTIPLIERS:
            return
        suspect = r"^\s*-?0?[.,]\d*[1-9]\d*\s*$" if unit == "%" else r"^[-\s\d.,]*[1-9][\s\d.,]*$"
        rows = (cells.str.contains(suspect) & ~cells.is_in(self.reading.missing or [])).arg_true()
        if len(rows):
            raise ValueError(
                f"{quoted(cells[rows[0]])} in column {quoted(cells.name)}, {self.sheet.place(rows[0])}, lacks the "
                f"{quoted(unit)} of the other cells. Write them all on one scale or, if they are on one, give "
                f"{option('number', cells.name)}."
            )

    def _categories(self, cells: pl.Series, *, may_be_text: bool) -> Column:
        spellings = Spellings.of(cells)
        is_text = may_be_text and is_free_text(spellings.texts, len(cells))
        if is_text or len(spellings.texts) > MOST_MERGED:
            values, levels, notes = read_texts(spellings, markers(self.reading.missing))
        else:
            values, levels, notes = read_levels(cells.name, spellings, self.reading, self.sheet.guessed_encoding)
        kind: Kind = "text" if is_text else "category"
        as_written = set(levels) == set(spellings.texts)
        return Column(
            cells.name, kind, values, levels, notes=notes, missing=self.reading.missing, is_as_written=as_written
        )

    def _quantities(self, cells: pl.Series, kind: Kind, survey: Survey, plain: PlainNumbers | None = None) -> Column:
        missing = self.reading.missing
        reader = QuantityReader(TableFeature(cells.name, kind, [], survey.unit, survey.clock, missing), self.reading)
        parsed = reader.parse(cells, plain)
        reader.weigh(parsed, self.sheet)
        reader.settle(self.context)
        values, unreadable = reader.values(parsed, self.sheet)
        notes = reader.notes() + reader.unit_notes()
        return Column(cells.name, kind, values, (), survey.unit, unreadable, notes, reader.notation, missing)


def readable_cells(sheet: Sheet, name: str) -> pl.Series:
    cells = sheet.cells.get_column(name)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise TypeError(f"Column {quoted(name)} holds {cells.dtype}. Leave it out with {option('ignore', name)}.")
    return cells
