"""Reading a new table as a model's training table was read, whole or a batch of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from milk._runtime.threads import parallel_map
from milk._runtime.types import Floats, Ints
from milk.tables.read.cells.dates import date_part
from milk.tables.read.cells.numbers import unit_key
from milk.tables.read.cells.spelling import markers
from milk.tables.read.columns import Column, readable_cells
from milk.tables.read.feature import TableFeature, sources
from milk.tables.read.parsing.categories import CategoryReader, read_texts
from milk.tables.read.parsing.kinds import usual_unit
from milk.tables.read.parsing.notation import Context
from milk.tables.read.parsing.quantities import Parsed, QuantityReader
from milk.tables.read.parsing.shortcuts import PlainNumbers, Spellings, as_text
from milk.tables.read.reading_options import Reading
from milk.tables.read.selection import stack
from milk.tables.read.sheet import Sheet, joined
from milk.tables.read.sources import Source
from milk.tables.read.stray_rows import refuse_stray_rows
from milk.tables.wording import quoted, some

_SAMPLE = 10_000  # rows
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, whose multiples spread evenly


@dataclass
class Rows:
    """Rows of a new table: as they were written, and as rows × columns of what the learner was trained on.

    A category's cell is its code in training, or -1 for a new level. A text's cell is a position in `texts`.
    """

    sheet: Sheet
    cells: Floats
    texts: list[str]


class NewTable:
    """A path or a frame, to be read for a model with these features.

    Call `whole` or run through `batches`, once. After that there are `notes` on the table; `losses`, which are the
    notes on cells that the model could not use or may have misread; and a `sample` of the rows.
    """

    def __init__(
        self, features: Sequence[TableFeature], keep_case: bool, table: Any, keywords: Mapping[str, Any]
    ) -> None:
        self.reading, self.keep_case = Reading.of({"keep_case": keep_case, **keywords}), keep_case
        missing = self.reading.missing
        self.features = features if missing is None else [replace(each, missing=missing) for each in features]
        self.source = Source(table, self.reading, wanted=[feature.name for feature in features])
        self.notes: list[str] = []
        self.losses: list[str] = []
        self.sample: Rows
        self._is_text = np.array([feature.kind == "text" for feature in features])[sources(features)]

    def whole(self) -> Rows:
        return self._joined(list(self.batches(limited=True)))

    def batches(self, *, limited: bool = False) -> Iterator[Rows]:
        """A long file is read twice, since its last cell may be the one that settles a column's notation."""
        with self.source.opened(limited=limited):
            is_short, parsed = self._settle_notations()
            keys: Floats = np.empty(0)
            count = 0
            for sheet in [self._first] if is_short else self.source.sheets():
                rows = self._read(self.source.without_empty_columns(sheet), parsed if is_short else None)
                keys, count = self._add_to_sample(rows, keys, count), count + len(rows.cells)
                yield rows
            self._write_notes()

    def _settle_notations(self) -> tuple[bool, dict[str, Parsed]]:
        """Whether the table is a single batch, and the last batch's numbers and dates."""
        count = 0
        for sheet in self.source.sheets():
            if not count:
                self._start(sheet)
            parsed, count = self._parse(sheet), count + 1
            for name, reader in self._quantities.items():
                reader.weigh(parsed[name], sheet)
        trained = {name: feature.notation for name, feature in zip(self._names, self.features, strict=True)}
        context = Context(self._first, self.reading, trained)
        for reader in self._quantities.values():
            reader.settle(context)
        return count == 1, parsed if count == 1 else {}

    def _start(self, sheet: Sheet) -> None:
        self._first, self._names = sheet, _matched_names(sheet, self.features)
        self._refuse_other_readings(sheet)
        self._quantities: dict[str, QuantityReader] = {}
        self._categories: dict[str, CategoryReader] = {}
        self._units: dict[str, str] = {}
        for name, trained in zip(self._names, self.features, strict=True):
            feature, cells = replace(trained, name=name), readable_cells(sheet, name)
            if feature.kind == "category":
                self._categories[name] = CategoryReader(feature, self.keep_case)
            elif feature.kind != "text":
                self._units[name] = unit = _unit_of(cells, feature)
                self._quantities[name] = QuantityReader(replace(feature, unit=unit or feature.unit), self.reading)

    def _refuse_other_readings(self, sheet: Sheet) -> None:
        """Training has settled the columns' kinds and their spelling. A caller may repeat that, but not change it."""
        if bool(self.reading.keep_case) != self.keep_case:
            raise ValueError(f"keep_case cannot change after training, when it was {self.keep_case}. Leave it out.")
        kinds = {name: feature.kind for name, feature in zip(self._names, self.features, strict=True)}
        for kind in "number", "category":
            for name in (sheet.find(each, kind) for each in getattr(self.reading, kind)):
                if kinds.get(name, kind) != kind:
                    raise ValueError(f"{kind}={name!r} cannot apply: that column was a {kinds[name]} in training.")

    def _parse(self, sheet: Sheet) -> dict[str, Parsed]:
        def parse(name: str) -> Parsed:
            return self._quantities[name].parse(sheet.cells.get_column(name))

        return dict(zip(self._quantities, parallel_map(parse, self._quantities, parallel=sheet.is_long), strict=True))

    def _read(self, sheet: Sheet, parsed: dict[str, Parsed] | None) -> Rows:
        """`parsed` is given if the sheet is the whole table."""
        quantities = self._parse(sheet) if parsed is None else parsed

        def read(index: int) -> Column:
            name, feature = self._names[index], self.features[index]
            if name in quantities:
                values, unreadable = self._quantities[name].values(quantities[name], sheet)
                return Column(name, feature.kind, values, unreadable=unreadable)
            cells = sheet.cells.get_column(name)
            if name in self._categories:
                return Column(name, "category", self._categories[name].values(cells, sheet))
            values, texts, _ = read_texts(Spellings.of(as_text(cells)), markers(feature.missing))
            return Column(name, "text", values, texts)

        columns = parallel_map(read, range(len(self.features)), parallel=sheet.is_long)
        if parsed is not None:
            refuse_stray_rows(sheet, columns, self.reading)
        pairs = zip(columns, self.features, strict=True)
        parts = [
            replace(column, values=date_part(column.values, part)) for column, each in pairs for part in each.parts
        ]
        return Rows(sheet, *stack(parts))

    def _write_notes(self) -> None:
        self.notes += self.source.notes
        for name, feature in zip(self._names, self.features, strict=True):
            if reader := self._quantities.get(name):
                notes, unit = reader.notes(), self._units[name]
                change = _unit_notes(name, unit, feature.unit) if reader.has_values else []
                dropped = reader.unit_notes() if unit else []
                self.notes += notes + dropped + change
                self.losses += notes[: bool(reader.unreadable)] + (dropped if reader.without_unit else []) + change
            elif name in self._categories:
                self.notes += (notes := self._categories[name].notes())
                self.losses += notes if self._categories[name].is_surprised else []

    def _add_to_sample(self, rows: Rows, keys: Floats, before: int) -> Floats:
        """Keep the rows with the lowest keys. A row's key depends on its position alone, not on its batch."""
        positions = np.arange(before, before + len(rows.cells), dtype=np.uint64)
        new = (positions * _GOLDEN >> np.uint64(11)).astype(np.float64)
        if len(keys) + len(new) <= _SAMPLE:
            self.sample = self._joined([self.sample, rows]) if before else rows
            return np.concatenate([keys, new])
        limit = np.partition(np.concatenate([keys, new]), _SAMPLE)[_SAMPLE]
        parts = [(self.sample, keys), (rows, new)] if before else [(rows, new)]
        self.sample = self._joined([self._taken(part, np.flatnonzero(each < limit)) for part, each in parts])
        return np.concatenate([each[each < limit] for _, each in parts])

    def _taken(self, rows: Rows, chosen: Ints) -> Rows:
        """Some rows, with only the texts that they need."""
        cells = rows.cells[chosen]
        pointers = cells[:, self._is_text]
        present = ~np.isnan(pointers)
        used, pointers[present] = np.unique(pointers[present], return_inverse=True)
        cells[:, self._is_text] = pointers
        return Rows(rows.sheet.take(chosen), cells, [rows.texts[int(position)] for position in used])

    def _joined(self, parts: list[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        cells, texts, start = np.concatenate([part.cells for part in parts]), list[str](), 0
        for part in parts:
            cells[start : start + len(part.cells), self._is_text] += len(texts)
            start += len(part.cells)
            texts += part.texts
        return Rows(joined([part.sheet for part in parts]), cells, texts)


def _matched_names(sheet: Sheet, features: Sequence[TableFeature]) -> list[str]:
    names = [sheet.match(feature.name) for feature in features]
    lacking = [
        quoted(feature.name)
        for feature, name in zip(features, names, strict=True)
        if name is None or (name != feature.name and names.count(name) > 1)
    ]
    if lacking:
        raise ValueError(
            f"The model needs columns that are not in {sheet.name}: {some(lacking, most=12)}. "
            "Add them, empty if the values are unknown."
        )
    return [name for name in names if name is not None]


def _unit_of(cells: pl.Series, feature: TableFeature) -> str:
    """The unit written beside a new column's numbers. It cannot be another than in training."""
    if feature.kind != "number" or cells.dtype != pl.String or PlainNumbers.of(cells).is_all:
        return ""
    unit = usual_unit(cells, feature.missing or ())
    if unit and feature.unit and unit_key(unit.lower()) != unit_key(feature.unit.lower()):
        raise ValueError(
            f"{_unit_change(feature.name, unit, feature.unit)} "
            "Convert its numbers or, if the two are the same, write it as in training."
        )
    return unit


def _unit_notes(name: str, unit: str, trained: str) -> list[str]:
    """A unit on one side only is likely the same one, left unwritten."""
    if unit_key(unit) == unit_key(trained):
        return []
    return [f"{_unit_change(name, unit, trained)} Its numbers were taken to be on the same scale."]


def _unit_change(name: str, unit: str, trained: str) -> str:
    now, before = (f"the unit {quoted(each)}" if each else "no unit" for each in (unit, trained))
    return f"Column {quoted(name)} has {now}, but had {before} in training."
