"""A table sorted into features, label and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from milk._core.data import TrainingSet
from milk._core.labels import check_classes, encode
from milk._core.targets import Classes
from milk._runtime.types import Array, Bools, Floats, Ints
from milk.tables.fit.encoding import MAX_LEVELS
from milk.tables.read.categories import level_key
from milk.tables.read.columns import Column
from milk.tables.read.identifiers import why_useless
from milk.tables.read.numbers import read_number
from milk.tables.read.reading import declared_kinds, notes_on, read_columns, require_rows
from milk.tables.read.settings import Reading, listed
from milk.tables.read.sheet import Sheet, name_key
from milk.tables.read.sources import open_sheet
from milk.tables.wording import argument, option, quoted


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

    @classmethod
    def read(cls, table: Any, roles: Mapping[str, Any], ignore: Any, reading: Reading) -> Self:
        sheet = open_sheet(table, reading)
        require_rows(sheet)
        named = {role: sheet.find(name, role) for role, name in roles.items()}
        if len(set(named.values())) < len(named):
            raise ValueError(f"Column {quoted(named['target'])} cannot be both the target and the groups.")
        ignored = {sheet.find(name, "ignore") for name in listed(ignore)} - set(named.values())
        declared = declared_kinds(sheet, reading)
        for role, name in named.items():
            if declared.get(name) == "number":
                raise ValueError(f"{option('number', name)} cannot apply: as the {role}, that column is categories.")
            declared[name] = "category"
        wanted = {name: declared.get(name) for name in sheet.cells.columns if name not in ignored}
        columns = {column.name: column for column in read_columns(sheet, wanted, reading)}
        notes = notes_on(sheet, list(columns.values()))

        special = {role: columns.pop(name) for role, name in named.items()}
        insisted = {sheet.match(name) for name in [*reading.number, *reading.category]}
        useless = {name: why for name in columns if name not in insisted and (why := why_useless(columns[name]))}
        notes += [_useless_note(columns[name], why) for name, why in useless.items()]
        identifiers = [columns.pop(name) for name in useless]
        notes += [_levels_note(column) for column in columns.values() if len(column.levels) > MAX_LEVELS]
        left_out = useless | dict.fromkeys(ignored, "as asked") | {name: f"the {role}" for role, name in named.items()}
        if not columns:
            raise ValueError(" ".join([f"No column of {sheet.name} is left to learn from.", *notes[-3:]]))
        return cls(sheet, reading, list(columns.values()), special, identifiers, left_out, notes)

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind, or 'ignored'."""
        return dict.fromkeys(self.sheet.cells.columns, "ignored") | {each.name: each.kind for each in self.features}

    @property
    def categorical(self) -> Bools:
        return np.array([column.kind == "category" for column in self.features])

    def cells(self) -> Floats:
        return np.stack([column.values for column in self.features], axis=1)

    def sort_features(self) -> None:
        """Put the features in an order that does not depend on the file's, since seeded learners do."""
        self.features.sort(key=lambda column: name_key(column.name))


def labelled_rows(table: Table) -> tuple[Ints, TrainingSet]:
    """Which rows have a label, and those rows as training data. Notes are added for what is lacking."""
    target, sheet = table.roles["target"], table.sheet
    unlabelled = np.isnan(target.values)
    rows = np.flatnonzero(~unlabelled)
    if not len(rows):
        raise ValueError(f"The target column {quoted(target.name)} is empty: no row of {sheet.name} has a label.")
    if unlabelled.any():
        table.notes.insert(0, f"Left out {sheet.list_rows(np.flatnonzero(unlabelled), 'without a label')}.")
    recoding, classes = encode(_labels(target, sheet))
    codes = recoding[target.values[rows].astype(np.intp)]
    check_classes(codes, classes, f"The target column {quoted(target.name)}")
    if target.name not in map(sheet.match, table.reading.category) and target.name not in sheet.categorical:
        _refuse_quantity(target, np.bincount(codes))
    origins = _origins(table, rows) if "groups" in table.roles else None
    return rows, TrainingSet(table.cells()[rows], Classes(codes, classes), origins=origins)


def _useless_note(column: Column, why: str) -> str:
    cure = "" if np.isnan(column.values).all() else f" --{column.kind} {argument(column.name)} keeps it."
    return f"Ignored column {quoted(column.name)}: {why}.{cure}"


def _levels_note(column: Column) -> str:
    return (
        f"Column {quoted(column.name)} has {len(column.levels):,} categories. "
        f"Only the {MAX_LEVELS} commonest are told apart, and the rest count as one."
    )


def _labels(target: Column, sheet: Sheet) -> Array | Sequence[Any]:
    """Each level as a label: in a frame's own type, or as a number if a file has only plain numbers."""
    cells = sheet.cells[target.name]
    plain_numbers = cells.dtype.is_numeric() and cells.dtype not in (pl.Decimal, pl.Int128)
    if cells.dtype == pl.Boolean or (plain_numbers and not sheet.handmade):
        return cells.gather(np.unique(target.values, return_index=True)[1][: len(target.levels)]).to_list()
    keys = pl.Series([level_key(level) for level in target.levels])
    for number in (pl.Int64, pl.Float64) if sheet.handmade else ():
        numbers = keys.cast(number, strict=False)
        if numbers.cast(pl.String).str.strip_suffix(".0").equals(keys) and numbers.is_finite().all():
            return numbers.to_list()
    return target.levels


def _refuse_quantity(target: Column, sizes: Ints) -> None:
    """Refuse a rounded measurement, such as a mass or an age, whose values recur often enough to pass as classes."""
    if len(sizes) <= 20 or sizes.min() >= 5:
        return
    numbers = [next(iter(number.values.values())) for level in target.levels if (number := read_number(level))]
    numbered_classes = set(numbers) <= set(range(len(sizes) + 1))
    if len(numbers) > 0.9 * len(sizes) and not numbered_classes:
        raise ValueError(
            f"The target column {quoted(target.name)} looks continuous: it has {len(sizes)} different numbers. "
            f"Group them into ranges first or, if each is a class, give {option('category', target.name)}."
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
