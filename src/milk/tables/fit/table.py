"""A table sorted into features, target and what is left out."""

import contextlib
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from milk._core.raw import RawTable
from milk._runtime.types import Array, Bools, Floats
from milk.tables.fit.predictor import schema_of
from milk.tables.read.columns import Column, ColumnReader
from milk.tables.read.reading import declared_kinds, notes_on, read_columns, require_rows
from milk.tables.read.reading_options import Reading, listed
from milk.tables.read.selection import stack, usable_columns, with_calendar
from milk.tables.read.sheet import Sheet, name_key
from milk.tables.read.sources import open_sheet
from milk.tables.read.target import read_target


@dataclass
class Table:
    """A sheet's usable columns, and why each of the others is not among them."""

    sheet: Sheet
    reading: Reading
    features: list[Column]
    left_out: dict[str, str]
    notes: list[str]
    target: Column | None = None
    classes: Array | None = None
    """The target's, unless it is numbers."""
    identifiers: list[Column] = field(default_factory=list)

    @classmethod
    def read(cls, source: Any, ignore: Any, reading: Reading, target: Any = None, *, sort: bool = True) -> Self:
        """With `sort`, the features' order does not depend on the file's, since that would change a seeded learner."""
        sheet = open_sheet(source, reading)
        require_rows(sheet)
        found = None if target is None else read_target(sheet, sheet.find(target, "target"), reading)
        left_out = {sheet.find(name, "ignore"): "as asked" for name in listed(ignore)}
        left_out |= {found.column.name: "the target"} if found else {}
        declared = declared_kinds(sheet, reading)
        wanted = {name: declared.get(name) for name in sheet.cells.columns if name not in left_out}
        columns = read_columns(sheet, wanted, reading, found and found.column)
        usable, useless, remarks = usable_columns(columns[: len(wanted)], sheet, reading)
        usable = sorted(usable, key=lambda column: name_key(column.name)) if sort else usable
        table = cls(sheet, reading, with_calendar(usable), useless | left_out, notes_on(sheet, columns) + remarks)
        table.target, table.classes = found or (None, None)
        table.identifiers = [column for column in columns if column.name in useless]
        table._require_features()
        return table

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind, or 'ignored'."""
        used = {each.name: each.kind for each in self.features if not each.part}
        return dict.fromkeys(self.sheet.cells.columns, "ignored") | used

    @property
    def categorical(self) -> Bools:
        return np.array([column.kind in ("category", "text") for column in self.features])

    def cells(self) -> Floats:
        return stack(self.features)[0]

    def raw(self) -> RawTable:
        """The features, as learners take them. The columns become views of its cells, so no value is held twice."""
        cells, texts = stack(self.features)
        for column, values in zip(self.features, cells.T, strict=True):
            if column.kind != "text":
                column.values = values
        return RawTable(schema_of([(each.kind, len(each.levels)) for each in self.features]), cells, texts)

    def unused_columns(self) -> list[Column]:
        """Identifiers, and the ignored columns that can be read. They may still say how rows belong together."""
        columns, reader = list(self.identifiers), ColumnReader(self.sheet, self.reading)
        for name in (name for name, why in self.left_out.items() if why == "as asked"):
            with contextlib.suppress(TypeError, ValueError):  # that may be why it is ignored
                columns.append(reader.read(name))
        return columns

    def set_aside(self, name: str, why: str) -> None:
        """Use a column for something other than learning."""
        self.features = [column for column in self.features if column.source != name]
        self.left_out[name] = why
        self._require_features()

    def _require_features(self) -> None:
        if not self.features:
            raise ValueError(" ".join([f"No column of {self.sheet.name} is left to learn from.", *self.notes[-3:]]))
