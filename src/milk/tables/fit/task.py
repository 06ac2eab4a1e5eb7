"""A table sorted into features, label and groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milk._core.data import TrainingSet
from milk._core.labels import encode
from milk._core.targets import Classes
from milk._runtime.types import Array, Bools, Floats, Ints
from milk.tables.fit.encoding import MAX_LEVELS
from milk.tables.read.columns import Column
from milk.tables.read.reading import declared_kinds, notes_on, read_columns, require_rows
from milk.tables.read.selection import stack, usable_columns, with_calendar
from milk.tables.read.settings import Reading, listed
from milk.tables.read.sheet import Sheet, name_key
from milk.tables.read.sources import open_sheet
from milk.tables.read.target import read_target
from milk.tables.wording import option, quoted


@dataclass
class Table:
    """A sheet's usable columns, and why each of the others is not among them."""

    sheet: Sheet
    reading: Reading
    features: list[Column]
    roles: dict[str, Column]
    """The target and the groups, where there are any."""
    identifiers: list[Column]
    left_out: dict[str, str]
    notes: list[str]
    classes: Array | None
    """The target's, unless it is numbers."""

    @classmethod
    def read(cls, table: Any, roles: Mapping[str, Any], ignore: Any, reading: Reading) -> Self:
        sheet = open_sheet(table, reading)
        require_rows(sheet)
        named = {role: sheet.find(name, role) for role, name in roles.items()}
        if len(set(named.values())) < len(named):
            raise ValueError(f"Column {quoted(named['target'])} cannot be both the target and the groups.")
        ignored = {sheet.find(name, "ignore") for name in listed(ignore)} - set(named.values())
        declared = declared_kinds(sheet, reading)
        if "groups" in named:
            if declared.get(name := named["groups"]) == "number":
                raise ValueError(f"{option('number', name)} cannot apply: as the groups, that column is categories.")
            declared[name] = "category"
        target = read_target(sheet, named["target"], reading) if "target" in named else None
        unread = ignored | {named.get("target")}
        wanted = {name: declared.get(name) for name in sheet.cells.columns if name not in unread}
        columns = {column.name: column for column in read_columns(sheet, wanted, reading, target and target.column)}
        notes = notes_on(sheet, list(columns.values()))

        special = {role: columns.pop(name) for role, name in named.items()}
        usable, useless, remarks = usable_columns(list(columns.values()), sheet, reading)
        notes += remarks + [_levels_note(column) for column in usable if len(column.levels) > MAX_LEVELS]
        left_out = useless | dict.fromkeys(ignored, "as asked") | {name: f"the {role}" for role, name in named.items()}
        if not usable:
            raise ValueError(" ".join([f"No column of {sheet.name} is left to learn from.", *notes[-3:]]))
        identifiers, classes = [columns[name] for name in useless], target and target.classes
        return cls(sheet, reading, with_calendar(usable), special, identifiers, left_out, notes, classes)

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind, or 'ignored'."""
        return dict.fromkeys(self.sheet.cells.columns, "ignored") | {
            each.name: each.kind for each in self.features if not each.part
        }

    @property
    def categorical(self) -> Bools:
        return np.array([column.kind in ("category", "text") for column in self.features])

    def cells(self) -> Floats:
        return stack(self.features)[0]

    def sort_features(self) -> None:
        """Put the features in an order that does not depend on the file's, since seeded learners do."""
        self.features.sort(key=lambda column: name_key(column.source))


def labelled_rows(table: Table) -> tuple[Ints, TrainingSet]:
    """Which rows have a label, and those rows as training data. Notes are added for what is lacking."""
    target, sheet = table.roles["target"], table.sheet
    unlabelled = np.isnan(target.values)
    rows = np.flatnonzero(~unlabelled)
    if table.classes is None:
        raise ValueError(
            f"The target column {quoted(target.name)} looks continuous. "
            f"Group its numbers into ranges first or, if each is a class, give {option('category', target.name)}."
        )
    if unlabelled.any():
        table.notes.insert(0, f"Left out {sheet.list_rows(np.flatnonzero(unlabelled), 'without a label')}.")
    origins = _origins(table, rows) if "groups" in table.roles else None
    return rows, TrainingSet(
        table.cells()[rows], Classes(target.values[rows].astype(np.intp), table.classes), origins=origins
    )


def _levels_note(column: Column) -> str:
    return (
        f"Column {quoted(column.name)} has {len(column.levels):,} categories. "
        f"Only the {MAX_LEVELS} commonest are told apart, and the rest count as one."
    )


def _origins(table: Table, rows: Ints) -> Ints:
    groups = table.roles["groups"]
    levels = groups.values[rows]
    if (lacking := np.isnan(levels)).any():
        listing = table.sheet.list_rows(rows[lacking], f"without a {quoted(groups.name)}")
        table.notes.append(f"Took the {listing} as one more group, since they may belong together.")
    origins, names = encode(np.where(lacking, -1, levels))
    if len(names) < 2:
        raise ValueError(f"Column {quoted(groups.name)} puts every row in one group, so none can be held out.")
    return origins
