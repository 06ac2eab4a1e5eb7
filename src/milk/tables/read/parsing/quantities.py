"""Reading a column of numbers or dates, from one sheet or from one after another."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.meanings import NO_QUANTITY, cell_readings, notations
from milk.tables.read.cells.numbers import read_limit
from milk.tables.read.cells.spelling import markers
from milk.tables.read.feature import Kind, TableFeature
from milk.tables.read.parsing.notation import Context, Evidence
from milk.tables.read.parsing.shortcuts import (
    PlainNumbers,
    Spellings,
    as_text,
    days_and_times,
    iso_dates,
    numbers_with_mark,
    sample_of,
    typed_values,
)
from milk.tables.read.reading_options import DECIMAL_MARKS, Reading
from milk.tables.read.sheet import Mentions, Sheet
from milk.tables.wording import count, quoted, some_of

_MANY_SPELLINGS = 30  # in a sample


@dataclass
class Parsed:
    """A column's cells before its notation is settled."""

    cells: pl.Series
    values: Floats
    """Of the cells that the notation cannot change. The others are NaN."""
    proves_point: bool = False
    rows: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """The other cells, without the nulls."""
    readings: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """Notations × `rows`, with NaN where a cell cannot be read in a notation."""
    unreadable: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    words: list[str] = field(default_factory=list)
    """The first few, such as 'none', that were taken as missing though they are not markers."""
    limits: list[str] = field(default_factory=list)
    """The first few cells like '<0.5'."""


class QuantityReader:
    """Reads one feature. `parse` and `weigh` every sheet, then `settle` the notation, then take each one's `values`."""

    def __init__(self, feature: TableFeature, reading: Reading) -> None:
        self.reading = reading
        self.feature, self.notations, self.missing = feature, notations(feature), markers(feature.missing)
        self.evidence, self.notation = Evidence(feature, self.notations), ""
        self.unreadable, self.without_unit, self.has_values = Mentions(), Mentions(), False
        self._words: list[str] = []
        self._limits: list[str] = []

    def parse(self, cells: pl.Series, plain: PlainNumbers | None = None) -> Parsed:
        """The caller may have found the `plain` numbers already."""
        if cells.dtype != pl.String and typed_kind(cells) != self.feature.kind:
            cells = as_text(cells)
        if cells.dtype != pl.String:
            return Parsed(cells, typed_values(cells))
        if self.feature.kind == "date":
            parsed = Parsed(cells, iso_dates(cells))
        else:
            plain = plain or PlainNumbers.of(cells)
            is_overruled = plain.proves_point and self.reading.decimal == ","
            is_overruled |= self.feature.notation == "h:m" and not plain.is_all  # 15 beside 14:35 is not in seconds
            parsed = Parsed(cells, np.full(len(cells), np.nan) if is_overruled else plain.values, plain.proves_point)
        if np.count_nonzero(unread := np.isnan(parsed.values)) > cells.null_count():
            parsed.rows = np.flatnonzero(unread & cells.is_not_null().to_numpy() if cells.has_nulls() else unread)
            self._read_other_cells(parsed)
        return parsed

    def _read_other_cells(self, parsed: Parsed) -> None:
        """Polars reads the common forms if there are many different cells. The rest are read a spelling at a time."""
        cells = parsed.cells.gather(parsed.rows)
        readings, times = np.full((len(self.notations), len(cells)), np.nan), np.zeros(len(cells))
        if self.feature.kind == "date":
            cells, times[:] = days_and_times(cells)
        elif self.notations == DECIMAL_MARKS and sample_of(cells).n_unique() > _MANY_SPELLINGS:
            readings = np.array([numbers_with_mark(cells, self.feature.unit, mark) for mark in DECIMAL_MARKS])
        rest = np.flatnonzero(np.isnan(readings).all(axis=0))
        spellings = Spellings.of(cells.gather(rest))
        texts = [cell.strip() for cell in spellings.texts]
        found = {text: cell_readings(text, self.feature) for text in texts if not self._is_missing(text)}
        for values, name in zip(readings, self.notations, strict=True):
            values[rest] = spellings.spread([found.get(text, {}).get(name, np.nan) for text in texts])
        parsed.readings = readings + times
        parsed.unreadable = parsed.rows[rest[spellings.spread([found.get(text) == {} for text in texts]) > 0]]
        parsed.words = spellings.first_of([text not in found and text not in self.missing for text in texts])
        parsed.limits = spellings.first_of([bool(found.get(text) and read_limit(text)) for text in texts])

    def _is_missing(self, text: str) -> bool:
        return text in self.missing or text.lower() in NO_QUANTITY

    def weigh(self, parsed: Parsed, sheet: Sheet) -> None:
        """Count what a sheet's cells say about the notation."""
        evidence, rows = self.evidence, parsed.rows
        if parsed.proves_point and self.notations == DECIMAL_MARKS:
            evidence.against[1] += len(parsed.values) - len(rows)
        if len(rows):
            evidence.add(parsed.readings, lambda at: (parsed.cells[int(rows[at])].strip(), sheet.place(rows[at])))
            if evidence.doubtful and self.notations == DECIMAL_MARKS:  # a program would not write 850 beside 1.200
                evidence.looks_grouped |= bool(parsed.cells.str.contains(r"^([1-8]\d\d|9\d[0-8])$").any())

    def settle(self, context: Context) -> None:
        self.notation = self.evidence.settle(context)

    def values(self, parsed: Parsed, sheet: Sheet) -> tuple[Floats, Ints]:
        """The column's values, with NaN for what is missing or unreadable, and the rows that are unreadable."""
        values = parsed.values
        if len(parsed.rows):
            values = np.require(values, requirements="W")
            for index in sorted(range(len(self.notations)), key=lambda index: self.notations[index] == self.notation):
                readable = ~np.isnan(parsed.readings[index])  # the settled notation comes last, and so prevails
                values[parsed.rows[readable]] = parsed.readings[index, readable]
        if self.feature.missing and self.feature.kind == "number":
            values = np.where(np.isin(values, _numbers_among(self.feature.missing)), np.nan, values)
        unreadable = parsed.unreadable
        if (infinite := np.isinf(values)).any():
            unreadable, values = np.union1d(unreadable, np.flatnonzero(infinite)), np.where(infinite, np.nan, values)
        self._record(parsed, values, unreadable, sheet)
        return values, unreadable

    def _record(self, parsed: Parsed, values: Floats, unreadable: Ints, sheet: Sheet) -> None:
        self.unreadable.add(unreadable, lambda row: f"{quoted(parsed.cells[row])} in {sheet.place(row)}")
        self.has_values = self.has_values or not np.isnan(values).all()
        self._words = list(dict.fromkeys(self._words + parsed.words))[:6]
        self._limits = list(dict.fromkeys(self._limits + parsed.limits))[:6]
        if self.feature.unit and parsed.cells.dtype == pl.String:
            bare = parsed.cells.str.contains(r"^[-+−(\d\s.,']*$").fill_null(False).to_numpy()
            self.without_unit.add(np.flatnonzero(bare & (np.abs(values) > 0)), sheet.place)

    def notes(self) -> list[str]:
        """Sentences on all that was read so far. If there are unreadable cells, the first is about them."""
        name, notes = quoted(self.feature.name), []
        if self.unreadable:
            notes.append(
                f"Column {name} has {count(self.unreadable.total, 'cell')} that could not be read as a "
                f"{self.feature.kind}, taken as missing: {self.unreadable}."
            )
            if self.unreadable.total > 2 and not self.has_values:
                raise ValueError(f"{notes[0]} That leaves it no values at all.")
        if self._words:
            notes.append(f"Took {some_of(self._words)} in column {name} as missing, not as a value.")
        if self._limits:
            notes.append(f"Took {some_of(self._limits)} in column {name} to lie beyond the limit, by half of it.")
        return notes

    def unit_notes(self) -> list[str]:
        if not self.feature.unit:
            return []
        note = f"Read column {quoted(self.feature.name)} as numbers, without their unit {quoted(self.feature.unit)}."
        if self.without_unit:
            note += f" Took the {self.without_unit.as_rows('without it')} to be on the same scale."
        return [note]


def typed_kind(cells: pl.Series) -> Kind:
    """The kind of a column that is not text."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if cells.dtype.is_numeric() or cells.dtype.is_temporal() else "category"


def _numbers_among(texts: list[str]) -> Floats:
    return pl.Series(texts).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
