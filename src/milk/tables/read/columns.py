"""Turning a sheet's cells into columns of numbers, dates and categories."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from milk._core.record import derived
from milk._runtime.types import Bools, Floats, Ints
from milk.tables.read.categories import MISSING, looked_up, read_levels
from milk.tables.read.dates import read_date
from milk.tables.read.kinds import Kind, Readings, Survey, is_ambiguous, is_no_quantity, shown_conventions
from milk.tables.read.numbers import read_number, unambiguous_numbers
from milk.tables.read.settings import DATE_ORDERS, DECIMAL_MARKS, Reading
from milk.tables.read.sheet import Sheet
from milk.tables.wording import argument, count, option, quoted, some

_EPOCH = datetime(1970, 1, 1)
_ISO_DATES = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_CONVENTIONS = {"number": ("decimal", DECIMAL_MARKS), "date": ("dates", DATE_ORDERS)}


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


class ColumnReader:
    """Reads the columns of one sheet, which settle each other's decimal mark and date order."""

    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.sheet, self.reading = sheet, reading
        self.text = {cells.name: cells for cells in sheet.cells if cells.dtype == pl.String}
        self.cast = pl.DataFrame(self.text).cast(pl.Float64, strict=False).to_dict()
        self.surveys: dict[str, Survey] = {}

    def read(self, name: str, kind: Kind | None = None) -> Column:
        """One column, of the given kind or of the kind that it looks like."""
        cells = self.sheet.cells.get_column(name)
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            raise TypeError(f"Column {quoted(name)} holds {cells.dtype}. Leave it out with {option('ignore', name)}.")
        if cells.dtype != pl.String:
            native = _native_kind(cells)
            if native != "category" and kind in (None, native):
                return self._finished(Column(name, native, _native_values(cells)), cells)
            kind, cells = kind or native, _as_text(cells)
        if kind is None and self._is_plain(name):
            kind = "number"
        chosen = kind or self._survey(cells).kind
        column = {"number": self._numbers, "date": self._dates, "category": self._categories}[chosen](cells)
        if kind is None and chosen == "category" and self._survey(cells).numeric_share > 0.5:
            column.notes.append(
                f"Column {quoted(name)} mixes numbers and text, and was read as categories. "
                f"--number {argument(name)} keeps just its numbers."
            )
        return column

    def _categories(self, cells: pl.Series) -> Column:
        values, levels, merged = read_levels(cells, self.reading.keep_case)
        column = Column(cells.name, "category", values, levels)
        if merged:
            merges = some([f"{' and '.join(map(quoted, others[:3]))} as {quoted(kept)}" for kept, *others in merged])
            column.notes.append(f"Merged spellings in column {quoted(cells.name)}: read {merges}.")
        return column

    def _numbers(self, cells: pl.Series) -> Column:
        """Polars reads what it can be sure of. The rest is read one spelling at a time."""
        sure = self.cast[cells.name] if cells.name in self.cast and not self._points_may_group else None
        values = np.full(len(cells), np.nan) if sure is None else sure.to_numpy()
        if sure is not None and self._is_plain(cells.name):
            return self._finished(Column(cells.name, "number", values), cells)
        rest = np.flatnonzero(np.isnan(values))
        values, unit = values.copy(), self._survey(cells).unit
        values[rest] = unambiguous_numbers(cells.gather(rest), unit)

        def readings(text: str) -> Readings:
            number = read_number(text)
            return number.values if number and number.unit in ("", unit) else {}

        column = self._completed(Column(cells.name, "number", values, unit=unit), cells, readings)
        if unit:
            column.notes.append(f"Read column {quoted(cells.name)} as numbers, without their unit {quoted(unit)}.")
            if len(bare := np.flatnonzero((column.values != 0) & _is_bare(cells) & ~np.isnan(column.values))):
                listing = self.sheet.list_rows(bare, "without it")
                column.notes[-1] += f" Took the {listing} to be on the same scale."
        return column

    def _dates(self, cells: pl.Series) -> Column:
        iso = pl.when(pl.first().str.contains(r"^\d{4}-")).then(pl.first())
        spellings = [iso.str.to_datetime(spelling, strict=False, time_unit="us") for spelling in _ISO_DATES]
        values = _native_values(cells.to_frame().select(pl.coalesce(spellings)).to_series())
        days, times = _days_and_times(cells)
        column = self._completed(Column(cells.name, "date", values.copy()), days, read_date)
        column.values += times
        return column

    def _completed(self, column: Column, cells: pl.Series, read: Callable[[str], Readings]) -> Column:
        """Fill in the cells that have no value yet. Those that `read` cannot are marked with infinity."""
        rows = np.flatnonzero(np.isnan(column.values))
        rest = cells.gather(rows)
        spellings = rest.drop_nulls().unique(maintain_order=True)
        found = {cell: read(cell.strip()) for cell in spellings if not is_no_quantity(cell.strip())}
        convention = self._convention(column.kind, cells, found)
        column.values[rows] = looked_up(rest, {cell: _chosen(found[cell], convention) for cell in found})
        column = self._finished(column, cells)
        if words := [quoted(cell.strip()) for cell in spellings if cell not in found and cell.strip() not in MISSING]:
            column.notes.append(f"Took {some(words)} in column {quoted(column.name)} as missing, not as a value.")
        return column

    def _finished(self, column: Column, cells: pl.Series) -> Column:
        """Report the cells whose value is infinite, and make them missing."""
        if len(rows := np.flatnonzero(infinite := np.isinf(column.values))):
            column.unreadable, column.values = rows, np.where(infinite, np.nan, column.values)
            shown = some([f"{quoted(cells[row])} in {self.sheet.place(row)}" for row in rows[:5].tolist()], len(rows))
            column.notes.append(
                f"Column {quoted(column.name)} has {count(len(rows), 'cell')} that could not be read as a "
                f"{column.kind}, taken as missing: {shown}."
            )
        return column

    def _convention(self, kind: Kind, cells: pl.Series, found: Mapping[str, Readings]) -> str:
        """What settles a column's ambiguous cells: the caller, else its other cells, else the other columns."""
        keyword, choices = _CONVENTIONS[kind]
        doubtful = next((cell for cell in found if is_ambiguous(found[cell])), None)
        asked: str | None = getattr(self.reading, keyword)
        if asked or doubtful is None:
            return asked or choices[0]
        shown = set(choices) & set(shown_conventions(found.values()) + self._survey(cells).shown)
        shown = shown or set(choices) & self._habits(list(self.text))
        if len(shown) == 1:
            return shown.pop()
        place = self.sheet.place(int((cells == doubtful).arg_true()[0]))
        meanings = [f"{option(keyword, name)} if it means {_spelled(found[doubtful][name])}" for name in choices]
        raise ValueError(
            f"{quoted(doubtful)} in column {quoted(cells.name)}, {place}, is an ambiguous {kind}, and no other cell "
            f"settles it. Give {', or '.join(meanings)}."
        )

    @derived
    def _points_may_group(self) -> bool:
        """Whether 1.234 could be over a thousand here."""
        if self.reading.decimal:
            return self.reading.decimal == ","
        return self.sheet.separator == ";" or "," in self._habits([n for n in self.text if not self._is_plain(n)])

    def _is_plain(self, name: str) -> bool:
        """Whether every cell is blank, or a number as a program would write it."""
        return name in self.cast and self.cast[name].null_count() == self.text[name].null_count()

    def _habits(self, names: Sequence[str]) -> set[str]:
        return set().union(*(self._survey(self.text[name]).habits for name in names))

    def _survey(self, cells: pl.Series) -> Survey:
        if cells.name not in self.surveys:
            self.surveys[cells.name] = Survey.of(cells)
        return self.surveys[cells.name]


def _native_kind(cells: pl.Series) -> Kind:
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if cells.dtype.is_numeric() or cells.dtype.is_temporal() else "category"


def _native_values(cells: pl.Series) -> Floats:
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("us")
    elif cells.dtype.is_temporal():
        cells = cells.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
    return cells.cast(pl.Float64).to_numpy()


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def _days_and_times(cells: pl.Series) -> tuple[pl.Series, Floats]:
    """Take the time of day off cells like '31/01/2024 9:30'. Each part has few spellings, though the whole has many."""
    days, clocks = cells.str.extract_groups(r"^(\d\d?[-/.]\d\d?[-/.]\d+) (\d\d?:.*)$").struct.unnest()
    readings = {clock: read_date(f"{_EPOCH:%Y-%m-%d} {clock.strip()}") for clock in clocks.drop_nulls().unique()}
    times = looked_up(clocks, {clock: _chosen(found, DATE_ORDERS[0]) for clock, found in readings.items() if found})
    return cells.zip_with(pl.Series(np.isnan(times)), days), np.nan_to_num(times)


def _is_bare(cells: pl.Series) -> Bools:
    """Which cells have no unit."""
    return cells.str.contains(r"^[-+−(\d\s.,']*$").fill_null(False).to_numpy()


def _chosen(readings: Mapping[str, Any], convention: str) -> float:
    value = readings.get(convention, next(iter(readings.values()), np.inf))
    return (value - _EPOCH) / timedelta(microseconds=1) if isinstance(value, datetime) else float(value)


def _spelled(value: float | datetime) -> str:
    return f"{value.day} {value:%B %Y}" if isinstance(value, datetime) else f"{value:g}"
