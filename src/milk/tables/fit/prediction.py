"""Applying a table model to a new table, and writing answers beside a table's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from milk._runtime.types import Array, Floats
from milk.tables.fit.table_model import TableFeature, TableModel
from milk.tables.read.categories import level_key
from milk.tables.read.columns import Column
from milk.tables.read.kinds import Kind
from milk.tables.read.reading import notes_on, read_columns
from milk.tables.read.settings import Reading
from milk.tables.read.sheet import Sheet, unused_name
from milk.tables.read.sources import open_sheet
from milk.tables.wording import quoted, some


@dataclass
class Predictions:
    """For each row of a table, a label and, if the learner gives them, the probability of each class."""

    cells: pl.DataFrame = field(repr=False)
    classes: Array
    labels: Array
    probabilities: Floats | None
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list, repr=False)
    """The notes on cells that the model could make no use of, or may have misread."""

    def to_frame(self) -> pl.DataFrame:
        """The table's own columns, `prediction`, then `p_<class>` for each class."""
        answers = {"prediction": pl.Series(self.labels.tolist())}
        if self.probabilities is not None:
            for label, column in zip(self.classes.tolist(), self.probabilities.T, strict=True):
                answers[f"p_{label}"] = pl.Series(column.round(8), nan_to_null=True)
        return beside(self.cells, answers)


def beside(cells: pl.DataFrame, answers: Mapping[str, pl.Series]) -> pl.DataFrame:
    """A table with more columns. One of its own that had such a name, say from an earlier run, gets 'input_'."""
    renamed = {name: unused_name(f"input_{name}", cells.columns) for name in answers if name in cells}
    return cells.rename(renamed).hstack([column.alias(name) for name, column in answers.items()])


def predict(model: TableModel, table: Any, keywords: Mapping[str, Any]) -> Predictions:
    reading = Reading.of({"keep_case": model.keep_case, **keywords})
    sheet = open_sheet(table, reading, every_record=True)
    names = _matched_names(sheet, model.features)
    kinds = {name: feature.kind for name, feature in zip(names, model.features, strict=True)}
    _refuse_other_readings(model, kinds, sheet, reading)
    columns = read_columns(sheet, kinds, reading)
    cells, novelties = np.empty((len(sheet.cells), len(columns)), order="F"), []
    for index, (column, feature) in enumerate(zip(columns, model.features, strict=True)):
        cells[:, index] = _in_training_codes(column, feature, model.keep_case)
        if column.kind == "category" and (cells[:, index] < 0).any():
            novelties.append(_novelty_note(sheet, column, cells[:, index]))
        if column.unit != feature.unit and not np.isnan(column.values).all():
            novelties.append(_unit_note(column, feature))
    codes, probabilities = model.model.answers(cells, model.classes)
    return Predictions(
        sheet.cells,
        model.classes,
        model.classes[codes],
        probabilities,
        notes_on(sheet, columns) + novelties,
        [column.notes[0] for column in columns if len(column.unreadable)] + novelties,
    )


def _matched_names(sheet: Sheet, features: list[TableFeature]) -> list[str]:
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


def _refuse_other_readings(model: TableModel, kinds: Mapping[str, Kind], sheet: Sheet, reading: Reading) -> None:
    """Training has settled the columns' kinds and their spelling. A caller may repeat that, but not change it."""
    if bool(reading.keep_case) != model.keep_case:
        raise ValueError(f"keep_case cannot change after training, when it was {model.keep_case}. Leave it out.")
    for kind in "number", "category":
        for name in (sheet.find(each, kind) for each in getattr(reading, kind)):
            if kinds.get(name, kind) != kind:
                raise ValueError(f"{kind}={name!r} cannot apply: that column was a {kinds[name]} in training.")


def _in_training_codes(column: Column, feature: TableFeature, keep_case: bool) -> Floats:
    """A column's values, with its categories numbered as in training, and -1 for new ones."""
    if column.kind != "category":
        return column.values
    known = {level_key(level, keep_case): code for code, level in enumerate(feature.levels)}
    codes = np.array([*(known.get(level_key(level, keep_case), -1) for level in column.levels), np.nan])
    return codes[np.nan_to_num(column.values, nan=-1).astype(np.intp)]


def _novelty_note(sheet: Sheet, column: Column, codes: Floats) -> str:
    rows = np.flatnonzero(codes < 0)
    levels = some([quoted(column.levels[int(code)]) for code in np.unique(column.values[rows])])
    return (
        f"Column {quoted(column.name)} has categories not seen in training: {levels}. "
        f"The other columns decided {sheet.list_rows(rows, 'with them')}."
    )


def _unit_note(column: Column, feature: TableFeature) -> str:
    """A unit on one side only is likely the same one, left unwritten. Two different ones cannot both be right."""
    now, before = (f"the unit {quoted(unit)}" if unit else "no unit" for unit in (column.unit, feature.unit))
    change = f"Column {quoted(column.name)} has {now}, but had {before} in training."
    if column.unit and feature.unit and column.unit.casefold() != feature.unit.casefold():
        raise ValueError(f"{change} Convert its numbers or, if the two are the same, write it as in training.")
    return f"{change} Its numbers were taken to be on the same scale."
